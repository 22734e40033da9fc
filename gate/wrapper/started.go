package main

import (
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// markRunning locks a file for as long as this process lives, so no mark outlives its container.
func markRunning(directory string, child int, waited time.Duration) *os.File {
	file, err := os.OpenFile(filepath.Join(directory, "running"), os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o644)
	if err == nil {
		// Where the disk is full, the lock alone still tells that the command runs.
		fmt.Fprintln(file, child, time.Now().UnixNano(), int64(waited))
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
	}
	if err != nil {
		say("cannot tell the startup probe that the command runs: %v", err)
	}
	return file
}

type running struct {
	child       int
	age, waited time.Duration
}

func readRunning(directory string) (running, error) {
	waiting := errors.New("the gate has not opened; the container's log says why")
	file, err := os.Open(filepath.Join(directory, "running"))
	if err != nil {
		return running{}, waiting
	}
	defer file.Close()
	if syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != syscall.EWOULDBLOCK {
		return running{}, waiting
	}
	var mark running
	var since int64
	if _, err := fmt.Fscan(file, &mark.child, &since, &mark.waited); err != nil {
		return running{}, nil
	}
	mark.age = time.Since(time.Unix(0, since))
	return mark, nil
}

// started is the container's startup probe. The kubelet runs no other probe before it passes, and
// never gives up on it. So the application's own startup probe runs in here, and its time limit
// counts from the command's start.
func started(arguments []string) error {
	flags := flag.NewFlagSet("started", flag.ExitOnError)
	directory := flags.String("dir", "/zonewatch-gate", "the directory of `run`")
	delay := flags.Duration("delay", 0, "after a wait, the least age of the command")
	limit := flags.Duration("limit", 0, "end a command that has not passed the probe by this age")
	grace := flags.Duration("grace", 30*time.Second, "from SIGTERM to SIGKILL")
	timeout := flags.Duration("timeout", time.Second, "of one try")
	port := flags.String("port", "", "try this port of the pod")
	host := flags.String("host", os.Getenv("ZONEWATCH_GATE_POD_IP"), "or of this host")
	scheme := flags.String("scheme", "", "http or https; unset: only connect")
	path := flags.String("path", "/", "what to get")
	headers := http.Header{}
	flags.Func("header", "NAME: VALUE", func(line string) error {
		name, value, _ := strings.Cut(line, ":")
		headers.Add(name, strings.TrimSpace(value))
		return nil
	})
	_ = flags.Parse(arguments)

	mark, err := readRunning(*directory)
	if err != nil {
		return err
	}
	// The kubelet counts initialDelaySeconds from the container's start, so a wait uses them up.
	if mark.waited > time.Second && mark.age < *delay {
		return fmt.Errorf("the command started less than %s ago", *delay)
	}
	address := net.JoinHostPort(*host, *port)
	switch {
	case flags.NArg() > 0:
		err = probeCommand(flags.Args(), *timeout)
	case *scheme != "":
		err = probeHTTP(*scheme+"://"+address+"/"+strings.TrimPrefix(*path, "/"), headers, *timeout)
	case *port != "":
		err = probeTCP(address, *timeout)
	}
	if err != nil && *limit > 0 && mark.age > *limit && mark.child > 0 {
		if mark.age > *limit+*grace {
			kill(mark.child)
		} else {
			_ = syscall.Kill(mark.child, syscall.SIGTERM)
		}
		return fmt.Errorf("ending the command, which failed its startup probe for %s: %w", *limit, err)
	}
	return err
}

func probeCommand(words []string, timeout time.Duration) error {
	command := exec.Command(words[0], words[1:]...)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	if err := command.Start(); err != nil {
		return err
	}
	defer time.AfterFunc(timeout, func() { _ = command.Process.Kill() }).Stop()
	return command.Wait()
}

func probeTCP(address string, timeout time.Duration) error {
	connection, err := net.DialTimeout("tcp", address, timeout)
	if err != nil {
		return err
	}
	return connection.Close()
}

// probeHTTP does as the kubelet does: it checks no certificate, and follows only local redirects.
func probeHTTP(address string, headers http.Header, timeout time.Duration) error {
	request, err := http.NewRequest(http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	request.Header, request.Host = headers, headers.Get("Host")
	client := http.Client{
		Timeout:   timeout,
		Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
		CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
			if next.URL.Hostname() != request.URL.Hostname() {
				return http.ErrUseLastResponse
			}
			if len(earlier) >= 10 {
				return errors.New("stopped after 10 redirects")
			}
			return nil
		},
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= 400 {
		return fmt.Errorf("%s answered %s", address, response.Status)
	}
	return nil
}
