//go:build stack

package infra_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// A project is what sqsonce init writes, with a warehouse to call as its effect.
type project struct {
	stack
	dir       string
	warehouse *warehouse
}

// newProject starts a project, and checks its template as init wrote it.
func (s *stack) newProject(t *testing.T, source string) *project {
	p := &project{stack: *s, dir: filepath.Join(t.TempDir(), "shop"), warehouse: &warehouse{}}
	p.name += "-" + source
	run(t, ".", nil, s.sqsonce, "init", p.dir, "--source", source)
	run(t, p.dir, nil, s.sam, "validate", "--lint")
	return p
}

func (s *stack) initGivesAValidKafkaTemplate(t *testing.T) { s.newProject(t, "kafka") }

// edit replaces text that must be in the file exactly once.
func (p *project) edit(t *testing.T, file, from, to string) {
	t.Helper()
	text := string(must(os.ReadFile(filepath.Join(p.dir, file)))(t))
	if n := strings.Count(text, from); n != 1 {
		t.Fatalf("%s has %q %d times", file, from, n)
	}
	p.write(t, file, strings.Replace(text, from, to, 1))
}

func (p *project) write(t *testing.T, file, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(p.dir, file), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// deploy builds with go, which is quicker than with SAM. Another row covers sam build.
func (p *project) deploy(t *testing.T) {
	p.write(t, "warehouse.go", string(must(os.ReadFile("testdata/warehouse.go.txt"))(t)))
	p.edit(t, "main.go", "handler{ship}", "handler{callWarehouse}")
	p.edit(t, "main.go", "lambdastream.Config{", "lambdastream.Config{RetryDelay: 10 * time.Millisecond,")
	p.edit(t, "template.yaml", "DLQ_URL:", "WAREHOUSE_URL: "+serve(t, p.warehouse)+"\n          DLQ_URL:")

	run(t, p.dir, []string{"GOOS=linux", "CGO_ENABLED=0"}, "go", "build", "-tags=lambda.norpc", "-ldflags=-s", "-o", "bootstrap")
	run(t, p.dir, nil, p.sam, "deploy", "--stack-name", p.name, "--resolve-s3", "--capabilities", "CAPABILITY_IAM",
		"--parameter-overrides", "Architecture="+architecture())
	p.outputs = outputs(t, p.cfg, p.name)
}

// A warehouse takes no idempotency key, so a repeated effect shows. It refuses the first
// call for the order "flaky".
type warehouse struct {
	mu      sync.Mutex
	flaked  bool
	shipped []string // "order/quantity"
}

func (w *warehouse) ServeHTTP(response http.ResponseWriter, r *http.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	shipment := strings.TrimPrefix(r.URL.Path, "/")
	if strings.HasPrefix(shipment, "flaky/") && !w.flaked {
		w.flaked = true
		response.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	w.shipped = append(w.shipped, shipment)
}

// await returns all the shipments, in order, once that one is among them.
func (w *warehouse) await(t *testing.T, shipment string) []string {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		w.mu.Lock()
		shipped := slices.Clone(w.shipped)
		w.mu.Unlock()
		if slices.Contains(shipped, shipment) {
			return shipped
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s was not shipped; only %q were", shipment, shipped)
		}
	}
}
