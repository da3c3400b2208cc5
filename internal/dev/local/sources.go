package local

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// sources are the inputs of a build that a person edits. The module cache is not among them.
type sources struct {
	packages []sourcePackage
	files    []string // go.mod and its kin
}

// A sourcePackage is a package as go list describes it.
type sourcePackage struct {
	Dir, ImportPath string
	EmbedPatterns   []string
	Module          *sourceModule
}

type sourceModule struct {
	Path, Version, Dir, GoMod string
	Replace                   *sourceModule
}

// local reports whether the module is a main one, or is replaced by a directory.
func (m *sourceModule) local() bool {
	return m != nil && (m.Version == "" || m.Replace.local())
}

func listSources(ctx context.Context, dir string) (sources, error) {
	var s sources
	work, err := runGo(ctx, dir, "env", "GOWORK")
	if err != nil {
		return s, err
	}
	if filepath.IsAbs(work) {
		s.files = append(s.files, work)
	}
	out, err := runGo(ctx, dir, "list", "-e", "-deps", "-buildvcs=false", "-json=Dir,ImportPath,EmbedPatterns,Module", ".")
	if err != nil {
		return s, err
	}
	modules := map[string]string{} // directories by path
	var missing []string
	for dec := json.NewDecoder(strings.NewReader(out)); dec.More(); {
		var p sourcePackage
		if err := dec.Decode(&p); err != nil {
			return s, err
		}
		switch {
		case p.Dir == "":
			missing = append(missing, p.ImportPath)
		case p.Module.local():
			s.packages = append(s.packages, p)
			modules[p.Module.Path] = p.Module.Dir
		}
	}
	s.packages = append(s.packages, sourcePackage{Dir: dir}) // even while it holds no package
	for path, root := range modules {
		s.files = append(s.files, filepath.Join(root, "go.mod"), filepath.Join(root, "go.sum"), filepath.Join(root, "vendor", "modules.txt"))
		// An import may be written before its package is.
		for _, name := range missing {
			if rest, ok := strings.CutPrefix(name, path+"/"); ok {
				s.packages = append(s.packages, sourcePackage{Dir: filepath.Join(root, rest)})
			}
		}
	}
	return s, nil
}

// stamps describe the files that exist, by name.
type stamps map[string]stamp

type stamp struct{ size, modified int64 }

func (s sources) stamp() stamps {
	all := stamps{}
	for _, name := range s.files {
		all.add(name)
	}
	for _, p := range s.packages {
		entries, _ := os.ReadDir(p.Dir) // a directory that is gone has no files
		for _, e := range entries {
			if isSource(e.Name()) {
				all.add(filepath.Join(p.Dir, e.Name()))
			}
		}
		for _, pattern := range p.EmbedPatterns {
			all.addEmbedded(p.Dir, pattern)
		}
	}
	return all
}

func (s stamps) add(name string) {
	if info, err := os.Stat(name); err == nil && !info.IsDir() {
		s[name] = stamp{info.Size(), info.ModTime().UnixNano()}
	}
}

// addEmbedded adds what a go:embed pattern matches now, so that a new file is noticed too.
func (s stamps) addEmbedded(dir, pattern string) {
	pattern, all := strings.CutPrefix(pattern, "all:")
	files := os.DirFS(dir)
	matches, _ := fs.Glob(files, pattern) // the build reports a bad pattern
	for _, match := range matches {
		_ = fs.WalkDir(files, match, func(name string, e fs.DirEntry, err error) error {
			switch {
			case err != nil: // it was removed just now
			case all || name == match || !hiddenFromGo(e.Name()):
				s.add(filepath.Join(dir, name))
			case e.IsDir():
				return fs.SkipDir
			}
			return nil
		})
	}
}

func isSource(name string) bool {
	compiled := slices.Contains([]string{".go", ".s", ".S", ".c", ".cc", ".cpp", ".h", ".syso"}, filepath.Ext(name))
	return compiled && !hiddenFromGo(name) && !strings.HasSuffix(name, "_test.go")
}

func hiddenFromGo(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_")
}
