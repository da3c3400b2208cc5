//go:build stack

package infra_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sqsonce/sqsonce/infra/internal/suite"
	"github.com/sqsonce/sqsonce/internal/dev/provider"
)

// A project is what sqsonce init writes, with a warehouse to call as its effect.
type project struct {
	stack
	dir       string
	warehouse hostedProvider
}

// newProject starts a project, and checks its template as init wrote it.
func (s *stack) newProject(t *testing.T, source string) *project {
	p := &project{stack: *s, dir: filepath.Join(t.TempDir(), "shop"), warehouse: s.host.provider(source)}
	p.name = s.run + "-" + source
	run(t, ".", nil, s.sqsonce, "init", p.dir, "--source", source)
	run(t, p.dir, nil, s.sam, "validate", "--lint")
	return p
}

func (s *stack) initGivesAValidKafkaTemplate(t *testing.T) { s.newProject(t, "kafka") }

// edit replaces text that must be in the file exactly once.
func (p *project) edit(t *testing.T, file, from, to string) {
	t.Helper()
	text := string(suite.Must(os.ReadFile(filepath.Join(p.dir, file)))(t))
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
	p.write(t, "warehouse.go", string(suite.Must(os.ReadFile("testdata/warehouse.go.txt"))(t)))
	p.edit(t, "main.go", "handler{ship}", "handler{callWarehouse}")
	p.edit(t, "main.go", "lambdastream.Config{", "lambdastream.Config{RetryDelay: 10 * time.Millisecond,")
	p.edit(t, "template.yaml", "DLQ_URL:", "WAREHOUSE_URL: "+p.warehouse.url+"\n          DLQ_URL:")

	buildFunction(t, p.dir, "bootstrap")
	p.outputs = p.samDeploy(t, p.dir, p.name)
}

// shipments returns what the warehouse has shipped, in order, each as "order/quantity".
func (p *project) shipments(t *testing.T) (shipped []string) {
	t.Helper()
	for _, a := range p.warehouse.attempts(t) {
		if a.Result != provider.Unavailable {
			shipped = append(shipped, fmt.Sprint(a.Order, "/", a.AmountCents))
		}
	}
	return shipped
}

func (p *project) awaitShipments(t *testing.T, wanted ...string) {
	t.Helper()
	p.await(t, func() error {
		shipped := p.shipments(t)
		for _, shipment := range wanted {
			if !slices.Contains(shipped, shipment) {
				return fmt.Errorf("%s was not shipped; only %q were", shipment, shipped)
			}
		}
		return nil
	})
}
