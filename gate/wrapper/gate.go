package main

import (
	"fmt"
	"net/url"
	"os"
	"strconv"
	"syscall"
	"time"
)

const (
	defaultRetry = time.Second
	repeatReason = time.Minute
)

type gate struct {
	options
	agent       *agent
	latch       *latch
	wasCut      bool
	silentSince time.Time
}

func newGate(o options) *gate {
	return &gate{options: o, agent: newAgent(o), latch: loadLatch(o)}
}

// waitUnlessStopped returns the answer that opened the gate, or the signal that ended the wait.
func (g *gate) waitUnlessStopped(signals <-chan os.Signal) (answer, syscall.Signal) {
	opened := make(chan answer)
	go func() { opened <- g.wait() }()
	for {
		select {
		case opening := <-opened:
			return opening, 0
		case received := <-signals:
			switch received {
			case syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT:
				return answer{}, received.(syscall.Signal)
			}
		}
	}
}

func (g *gate) wait() answer {
	query := url.Values{}
	if g.port != 0 {
		if free, err := takeCalls(g.port); err != nil {
			say("cannot take calls on port %d, so only outgoing connections are tested: %v", g.port, err)
		} else {
			defer free()
			query.Set("takes-calls", "true")
		}
	}
	if g.latch.ExitCode != 0 {
		query.Set("latch", "cut")
		query.Set("exit-code", strconv.Itoa(g.latch.ExitCode))
	}
	var said string
	var saidAt time.Time
	for {
		decision := g.try(query)
		if decision.Open {
			if g.latch.take() != 0 {
				say("latch released")
			}
			say("open: %s", decision.Message)
			return decision
		}
		if decision.Reason != said || time.Since(saidAt) > repeatReason {
			say("waiting (%s): %s", decision.Reason, decision.Message)
			said, saidAt = decision.Reason, time.Now()
		}
		if decision.RetryAfter > 0 {
			time.Sleep(seconds(decision.RetryAfter))
		} else {
			time.Sleep(defaultRetry)
		}
	}
}

func (g *gate) try(query url.Values) answer {
	if g.wasCut {
		query.Set("was-cut", "true")
	}
	decision, err := g.agent.ask(query)
	if err != nil {
		decision = g.withoutAgent(err)
	} else {
		g.silentSince = time.Time{}
		g.wasCut = g.wasCut || decision.Cut
	}
	if g.latch.ExitCode != 0 && decision.Permit == 0 {
		left := fmt.Sprintf("this member left with exit code %d", g.latch.ExitCode)
		if g.latch.ExitCode == unknownExit {
			left = "this member may have left a minority"
		}
		return answer{Reason: "LatchBlind", Message: left + ", and no agent that can test its port answers"}
	}
	return decision
}

func (g *gate) withoutAgent(err error) answer {
	if g.silentSince.IsZero() {
		g.silentSince = time.Now()
	}
	// An agent that has seen the cut and then fell silent has not said that it healed.
	open := g.startWithoutAgent && !g.wasCut && time.Since(g.silentSince) >= g.agentPatience
	message := fmt.Sprintf("no zonewatch agent answers on this node: %v", err)
	return answer{Open: open, Reason: "NoAgent", Message: message}
}

// rehearse says what the gate would have done. The command has started already.
func (g *gate) rehearse(exitCode int) {
	if exitCode != 0 {
		say("would have held (Latched): this member left with exit code %d", exitCode)
	}
	query := url.Values{"trial": {"true"}}
	decision, err := g.agent.ask(query)
	for tries := 0; err == nil && decision.RetryAfter > 0 && tries < 100; tries++ {
		time.Sleep(seconds(decision.RetryAfter))
		decision, err = g.agent.ask(query)
	}
	if err != nil {
		decision = g.withoutAgent(err)
	}
	if decision.Open {
		say("would have opened: %s", decision.Message)
	} else {
		say("would have held (%s): %s", decision.Reason, decision.Message)
	}
}

func seconds(count float64) time.Duration {
	return time.Duration(count * float64(time.Second))
}
