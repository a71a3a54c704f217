package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// module is a third-party module that is linked into the program.
type module struct{ name, dir string }

var licenceFile = regexp.MustCompile(`(?i)^(licen[sc]e|copying|notice|patents)([.-](txt|md|mit|apache|bsd))?$`)

// linkedModules lists the modules that the program for a platform is built from.
func linkedModules(env []string) ([]module, error) {
	const format = `{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}|{{.Dir}}{{end}}{{end}}`
	listed, err := goCommand(env, "list", "-deps", "-f", format, ".").Output()
	var modules []module
	for _, line := range slices.Compact(slices.Sorted(strings.SplitSeq(string(listed), "\n"))) {
		if name, dir, found := strings.Cut(line, "|"); found {
			modules = append(modules, module{name, dir})
		}
	}
	return modules, err
}

// notices joins the modules' licence files, since their terms require that they are distributed with the program.
func notices(modules []module) ([]byte, error) {
	// Go's own licence is named rather than copied, since some packagers move it out of Go's folder.
	text := []byte("Weir is built with the modules below, whose source is at their paths, and with Go, which has the licence of golang.org/x/sys.\n")
	for _, m := range modules {
		entries, err := os.ReadDir(m.dir)
		if err != nil {
			return nil, err
		}
		entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return e.IsDir() || !licenceFile.MatchString(e.Name()) })
		if len(entries) == 0 {
			return nil, fmt.Errorf("%s has no licence file in %s", m.name, m.dir)
		}
		for _, entry := range entries {
			licence, err := os.ReadFile(filepath.Join(m.dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			text = fmt.Appendf(text, "\n======== %s: %s\n\n%s", m.name, entry.Name(), licence)
		}
	}
	return text, nil
}
