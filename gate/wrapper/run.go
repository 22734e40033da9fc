package main

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

type options struct {
	directory         string
	quorum            string
	agentPort         int
	port              int
	exitCodes         map[int]bool
	stableFor         time.Duration
	agentPatience     time.Duration
	trial             bool
	startWithoutAgent bool
}

func parseRun(arguments []string) (options, []string) {
	o := options{exitCodes: map[int]bool{}}
	flags := flag.NewFlagSet("run", flag.ExitOnError)
	flags.StringVar(&o.directory, "dir", "/zonewatch-gate", "state that outlives the container")
	flags.StringVar(&o.quorum, "quorum", "", "the quorum's name")
	flags.IntVar(&o.agentPort, "agent-port", 7948, "the agent's port on the node's address")
	flags.IntVar(&o.port, "port", 0, "the port that members talk on")
	flags.DurationVar(&o.stableFor, "stable-for", -1, "how long a heal must hold; unset: ask the agent")
	flags.BoolVar(&o.trial, "trial", false, "only report what would have been held")
	flags.BoolVar(&o.startWithoutAgent, "start-without-agent", false, "start if no agent answers")
	flags.DurationVar(&o.agentPatience, "agent-patience", 10*time.Second, "but only after this long")
	flags.Func("exit-codes", "codes that mean: I left the minority", func(list string) error {
		for _, text := range strings.Split(list, ",") {
			code, err := strconv.Atoi(text)
			if err != nil {
				return err
			}
			o.exitCodes[code] = true
		}
		return nil
	})
	_ = flags.Parse(arguments)
	if o.quorum == "" || flags.NArg() == 0 {
		fail(usageError, "run needs --quorum, and a command after --")
	}
	return o, flags.Args()
}

func run(arguments []string) int {
	o, command := parseRun(arguments)
	signals := make(chan os.Signal, 64)
	signal.Notify(signals)
	began := time.Now()
	gate := newGate(o)
	go gate.agent.takeOrders()

	var opening answer
	var stopped syscall.Signal
	if o.trial {
		go gate.rehearse(gate.latch.take())
	} else if opening, stopped = gate.waitUnlessStopped(signals); stopped != 0 {
		return 128 + int(stopped)
	}
	gate.agent.started.Store(true)

	child := exec.Command(command[0], command[1:]...)
	if errors.Is(child.Err, exec.ErrDot) {
		child.Err = nil
	}
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	child.Env = append(os.Environ(), "ZONEWATCH_GATE_URL="+gate.agent.address("/v1/may-start"))
	if os.Getpid() == 1 && isS6Overlay(child.Path) {
		fail(126, "cannot hand over to s6-overlay: %v", gate.handOver(child, arguments, opening, time.Since(began)))
	}
	if err := child.Start(); err != nil {
		say("cannot start the command: %v", err)
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return 127
		}
		return 126
	}
	mark := markRunning(o.directory, child.Process.Pid, time.Since(began))
	defer mark.Close()

	var killed atomic.Bool
	go gate.guard(opening, func() {
		killed.Store(true)
		// A graceful end would leave it time to form a cluster.
		kill(child.Process.Pid)
	})
	code := supervise(child.Process.Pid, signals)
	if o.exitCodes[code] || (killed.Load() && len(o.exitCodes) > 0) {
		say("exit code %d means that this member was in a minority: latched", code)
		if err := gate.latch.set(code); err != nil && !o.trial {
			say("cannot keep the latch (%v), so waiting here instead of exiting", err)
			gate.agent.started.Store(false)
			gate.agent.run.Store(time.Now().UnixMilli())
			gate.waitUnlessStopped(signals)
		}
	}
	return code
}

// kill ends the command at once.
func kill(pid int) {
	if pid == 1 {
		killS6()
	} else {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}

// supervise passes signals on and reaps orphans, as process 1 must, until the child ends.
func supervise(child int, signals <-chan os.Signal) int {
	ended := make(chan int)
	go func() {
		for {
			var status syscall.WaitStatus
			pid, err := syscall.Wait4(-1, &status, 0, nil)
			if err == syscall.EINTR || (err == nil && pid != child) {
				continue
			}
			switch {
			case err != nil:
				ended <- 1
			case status.Signaled():
				ended <- 128 + int(status.Signal())
			default:
				ended <- status.ExitStatus()
			}
			return
		}
	}()
	for {
		select {
		case code := <-ended:
			return code
		case received := <-signals:
			// SIGURG is the Go runtime's own, and SIGPIPE comes from this process's writes.
			switch received {
			case syscall.SIGCHLD, syscall.SIGURG, syscall.SIGPIPE:
			default:
				_ = syscall.Kill(child, received.(syscall.Signal))
			}
		}
	}
}
