package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
)

// unknownExit is latched where the member may have left a minority, and nobody saw its exit code.
const unknownExit = -1

// latch remembers that the member left a minority, across restarts of its container.
type latch struct {
	Version  int `json:"version"`
	ExitCode int `json:"exitCode"`

	path string
}

func loadLatch(o options) *latch {
	l := &latch{Version: 1, path: filepath.Join(o.directory, "latch.json")}
	content, err := os.ReadFile(l.path)
	if len(o.exitCodes) > 0 && err == nil && json.Unmarshal(content, l) != nil {
		say("%s is damaged, so it counts as latched", l.path)
		l.ExitCode = unknownExit
	}
	return l
}

// set keeps the exit code, or clears the latch with 0.
func (l *latch) set(exitCode int) error {
	l.ExitCode = exitCode
	content, err := json.Marshal(l)
	if err != nil {
		return err
	}
	return replaceFile(l.path, bytes.NewReader(content), 0o644)
}

// take clears the latch, and returns the exit code that had set it.
func (l *latch) take() int {
	exitCode := l.ExitCode
	if exitCode != 0 {
		_ = l.set(0)
	}
	return exitCode
}
