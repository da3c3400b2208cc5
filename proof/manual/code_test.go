package manual

import (
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// A checker type-checks blocks of code. Each is given the imports and declarations of
// testdata/given.go, which stand for the rest of the reader's program.
type checker struct {
	files    *token.FileSet
	importer types.Importer
	given    *ast.File
	imports  string
}

func newChecker(t *testing.T) *checker {
	c := &checker{files: token.NewFileSet()}
	var err error
	c.given, err = parser.ParseFile(c.files, "testdata/given.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	list := exec.Command("go", "list", "-export", "-deps", "-f", "{{.ImportPath}}={{.Export}}")
	list.Args = append(list.Args, buildFlags...)
	for _, spec := range c.given.Imports {
		c.imports += "import " + spec.Path.Value + ";"
		list.Args = append(list.Args, strings.Trim(spec.Path.Value, `"`))
	}
	list.Env = append(os.Environ(), buildEnv...)
	list.Stderr = os.Stderr
	listing, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	compiled := map[string]string{}
	for line := range strings.Lines(string(listing)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), "=")
		compiled[path] = file
	}
	c.importer = importer.ForCompiler(c.files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	return c
}

// check takes a whole program, some declarations, or some statements. Only in a whole
// program is it an error to leave a name unused.
func (c *checker) check(name, code string) error {
	isProgram := strings.HasPrefix(code, "package ")
	source := code
	files := []*ast.File{}
	switch {
	case isProgram:
	case strings.HasPrefix(code, "func ") || strings.HasPrefix(code, "type "):
		source = "package given;" + c.imports + code
		files = append(files, c.given)
	default:
		source = "package given;" + c.imports + "func _() error {" + code + "return nil }"
		files = append(files, c.given)
	}
	file, err := parser.ParseFile(c.files, name, source, 0)
	if err != nil {
		return err
	}
	var errs []error
	config := types.Config{Importer: c.importer, Error: func(err error) {
		if isProgram || !strings.Contains(err.Error(), "and not used") {
			errs = append(errs, err)
		}
	}}
	_, _ = config.Check("given", c.files, append(files, file), nil) // its errors have been collected
	return errors.Join(errs...)
}

func TestTheCodeInTheDocsCompiles(t *testing.T) {
	c := newChecker(t)
	if c.check("wrong", "dedup.Leased(store, 7)\n") == nil {
		t.Fatal("wrong code passes the check")
	}
	blocks := 0
	for path, text := range pages(t) {
		for i, block := range codeBlock.FindAllStringSubmatch(text, -1) {
			if block[1] != "go" {
				continue
			}
			blocks++
			if err := c.check(fmt.Sprintf("%s, block %d", path, i+1), block[2]); err != nil {
				t.Error(err)
			}
		}
	}
	if blocks == 0 {
		t.Error("no code was found")
	}
}
