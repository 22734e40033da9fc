package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

// isS6Overlay tells the entrypoint of s6-overlay 3, which refuses to run unless it is process 1.
func isS6Overlay(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 1<<14))
	return bytes.HasPrefix(head, []byte("#!")) && bytes.Contains(head, []byte("s6-overlay-suexec"))
}

// handover is what the companion needs to go on as the same run of the container.
type handover struct {
	Run     int64
	Opening answer
	Waited  time.Duration
}

// handOver becomes the command, and leaves its own work to a companion. It returns only an error.
func (g *gate) handOver(command *exec.Cmd, arguments []string, opening answer, waited time.Duration) error {
	// The end of process 1 is the end of all, so nobody will see the exit code.
	if len(g.exitCodes) > 0 && !g.trial {
		if err := g.latch.set(unknownExit); err != nil {
			return fmt.Errorf("cannot keep the latch: %w", err)
		}
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	state, _ := json.Marshal(handover{g.agent.run.Load(), opening, waited})
	companion := exec.Command(self, append([]string{"accompany", string(state)}, arguments...)...)
	companion.Stderr = os.Stderr
	if err := companion.Start(); err != nil {
		return err
	}
	return syscall.Exec(command.Path, command.Args, command.Env)
}

// accompany does beside process 1 what the wrapper otherwise does above its child.
func accompany(arguments []string) {
	var state handover
	if len(arguments) == 0 || json.Unmarshal([]byte(arguments[0]), &state) != nil || os.Getppid() != 1 {
		fail(usageError, "only the wrapper calls accompany")
	}
	// s6 sends these to everybody while the member may still run.
	signal.Ignore(syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT)
	o, _ := parseRun(arguments[1:])
	gate := newGate(o)
	gate.agent.run.Store(state.Run)
	gate.agent.started.Store(true)
	defer markRunning(o.directory, 1, state.Waited).Close()
	if o.trial {
		go gate.rehearse(0)
	}
	go gate.guard(state.Opening, func() {
		killS6()
		// s6 waits for all its children, this one too.
		os.Exit(0)
	})
	gate.agent.takeOrders()
}

// killS6 ends the container from inside, where nobody can send SIGKILL to process 1.
func killS6() {
	// Until its start-up scripts have become s6-svscan, no service runs.
	for {
		if name, _ := os.ReadFile("/proc/1/comm"); string(name) == "s6-svscan\n" {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	// It would restart the services a second later. SIGABRT makes it exit instead.
	_ = syscall.Kill(-1, syscall.SIGKILL)
	_ = syscall.Kill(1, syscall.SIGABRT)
}
