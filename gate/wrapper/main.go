// zonewatch-gate runs before a quorum member's command, and starts it once the node's agent allows.
//
//	zonewatch-gate install DIRECTORY
//	zonewatch-gate run [flags] -- COMMAND...
//	zonewatch-gate started [flags] [-- COMMAND...]
//
// It stays in pods for months: flags, files and the protocol only ever grow.
package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
)

const usageError = 2

func main() {
	if len(os.Args) < 2 || (os.Args[1] == "install" && len(os.Args) != 3) {
		fail(usageError, "usage: zonewatch-gate install DIRECTORY | run ... | started ...")
	}
	switch os.Args[1] {
	case "install":
		if err := install(os.Args[2]); err != nil {
			fail(1, "cannot copy itself to %s: %v", os.Args[2], err)
		}
	case "run":
		os.Exit(run(os.Args[2:]))
	case "accompany":
		accompany(os.Args[2:])
	case "started":
		if err := started(os.Args[2:]); err != nil {
			fail(1, "%v", err)
		}
	default:
		fail(usageError, "unknown command %q", os.Args[1])
	}
}

func say(format string, values ...any) {
	fmt.Fprintf(os.Stderr, "zonewatch-gate: "+format+"\n", values...)
}

func fail(code int, format string, values ...any) {
	say(format, values...)
	os.Exit(code)
}

// install replaces the copy by renaming, since an init container can run again beside its pod.
func install(directory string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	source, err := os.Open(self)
	if err != nil {
		return err
	}
	defer source.Close()
	return replaceFile(filepath.Join(directory, "zonewatch-gate"), source, 0o755)
}

func replaceFile(path string, content io.Reader, mode os.FileMode) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	if err := file.Chmod(mode); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
