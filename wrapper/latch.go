package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// latch keeps a member down after a declared exit code, whatever the agent says, until the pod
// itself has reached a majority of the members on their port for stable-for.
type latch struct {
	Version   int      `json:"version"`
	ExitCode  int      `json:"exitCode"`
	Peers     []string `json:"peers"`
	StableFor float64  `json:"stableFor"`

	options      options
	reachedSince time.Time
}

func loadLatch(o options) *latch {
	l := &latch{Version: 1, StableFor: 30, options: o}
	content, err := os.ReadFile(l.path())
	if len(o.exitCodes) > 0 && err == nil && json.Unmarshal(content, l) != nil {
		say("%s is damaged, so it counts as latched", l.path())
		l.ExitCode = -1
	}
	return l
}

func (l *latch) path() string {
	return filepath.Join(l.options.directory, "latch.json")
}

// set keeps the exit code, or clears the latch with 0.
func (l *latch) set(exitCode int) error {
	l.ExitCode, l.reachedSince = exitCode, time.Time{}
	content, err := json.Marshal(l)
	if err != nil {
		return err
	}
	return replaceFile(l.path(), bytes.NewReader(content), 0o644)
}

// take clears the latch, and returns the exit code that had set it.
func (l *latch) take() int {
	exitCode := l.ExitCode
	if exitCode != 0 {
		_ = l.set(0)
	}
	return exitCode
}

func (l *latch) learn(verdict answer) {
	if verdict.Peers != nil {
		l.Peers, l.StableFor = verdict.Peers, verdict.StableFor
	}
}

func (l *latch) phase() string {
	if l.reachedSince.IsZero() {
		return "cut"
	}
	return "healing"
}

// check tries the members once, and says why the latch still holds, if it does.
func (l *latch) check() (answer, bool) {
	if l.ExitCode == 0 {
		return answer{}, false
	}
	left := fmt.Sprintf("this member left with exit code %d", l.ExitCode)
	if l.Peers == nil {
		return answer{Reason: "Latched", Message: left + ", and no agent has named the others"}, true
	}
	reached, members := 1+countReached(l.Peers, l.options.port), 1+len(l.Peers)
	count := fmt.Sprintf("reaches %d of %d members on port %d", reached, members, l.options.port)
	if 2*reached <= members {
		l.reachedSince = time.Time{}
		return answer{Reason: "Latched", Message: left + ", and " + count}, true
	}
	if l.reachedSince.IsZero() {
		l.reachedSince = time.Now()
	}
	stableFor := l.options.stableFor
	if stableFor < 0 {
		stableFor = seconds(l.StableFor)
	}
	if time.Since(l.reachedSince) < stableFor {
		message := fmt.Sprintf("%s; it %s, which must hold for %s", left, count, stableFor)
		return answer{Reason: "LatchHealing", Message: message}, true
	}
	say("latch released: this member %s", count)
	l.take()
	return answer{}, false
}

// countReached counts a refusal too: the member is down, but the network is not.
func countReached(peers []string, port int) int {
	results := make(chan bool)
	for _, peer := range peers {
		go func(peer string) {
			if net.ParseIP(peer) == nil {
				results <- false
				return
			}
			address := net.JoinHostPort(peer, strconv.Itoa(port))
			connection, err := net.DialTimeout("tcp", address, 1500*time.Millisecond)
			if err == nil {
				connection.Close()
			}
			results <- err == nil || errors.Is(err, syscall.ECONNREFUSED)
		}(peer)
	}
	count := 0
	for range peers {
		if <-results {
			count++
		}
	}
	return count
}
