package local

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// save writes a file as editors do, by renaming a new one over it.
func save(t *testing.T, name, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		t.Fatal(err)
	}
	draft := filepath.Join(filepath.Dir(name), ".draft")
	if err := os.WriteFile(draft, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(draft, name); err != nil {
		t.Fatal(err)
	}
}

func TestWatcherFollowsTheBuildsInputs(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	const mod = "module app\ngo 1.26\nrequire lib v0.0.0\nreplace lib => ../lib\n"
	const main = "package main\nimport (_ \"app/rules\"; _ \"lib\")\n"
	for name, text := range map[string]string{
		"app/go.mod": mod, "app/fn/main.go": main, "lib/go.mod": "module lib\n", "lib/lib.go": "package lib\n",
		"app/rules/rules.go": "package rules\n\nimport \"embed\"\n\n//go:embed data\nvar data embed.FS\n", "app/rules/data/a.txt": "a",
	} {
		save(t, filepath.Join(root, name), text)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	w := Watch(ctx, filepath.Join(root, "app/fn"))

	for _, name := range []string{"app/fn/main_test.go", "app/fn/.#main.go", "app/fn/out.log", "app/other/other.go", "app/rules/data/.a.txt.swp"} {
		save(t, filepath.Join(root, name), "package other\n")
		if len(w.sources.stamp()) != len(w.seen) {
			t.Fatalf("%s counts as a source", name)
		}
	}
	for _, edit := range [][2]string{
		{"lib/lib.go", "package lib // edited\n"},
		{"app/rules/data/new/b.txt", "b"},
		{"app/go.mod", "broken"},
		{"app/go.mod", mod},
		{"app/fn/main.go", main + "import _ \"app/later\"\n"},
		{"app/later/later.go", "package later\n"},
	} {
		save(t, filepath.Join(root, edit[0]), edit[1])
		if err := w.Next(ctx); err != nil {
			t.Fatalf("the edit of %s went unseen: %v", edit[0], err)
		}
	}
}
