//go:build unix

package servers

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const kafkaJars = ".tools/kafka-4.4.0"

// Kafka starts a broker, unless SQSONCE_TEST_KAFKA_ADDRESS names one. Its URL is
// host:port. That takes seconds, so share it.
func Kafka(t testing.TB) *Server {
	t.Helper()
	if s := fromEnvironment(t, "SQSONCE_TEST_KAFKA_ADDRESS"); s != nil {
		return s
	}
	classPath := filepath.Join(findAbove(t, kafkaJars), "*")
	s := newServer(t)
	s.URL = "127.0.0.1:" + freePort(t)
	controller := "127.0.0.1:" + freePort(t)
	config := s.write("server.properties", strings.Join([]string{
		"process.roles=broker,controller", "node.id=1", "log.dirs=data",
		"listeners=PLAINTEXT://" + s.URL + ",CONTROLLER://" + controller,
		"controller.listener.names=CONTROLLER", "controller.quorum.voters=1@" + controller,
		"auto.create.topics.enable=false", "message.max.bytes=8388608", "log.cleaner.dedupe.buffer.size=2097152",
		"offsets.topic.replication.factor=1", "offsets.topic.num.partitions=1",
		"transaction.state.log.replication.factor=1", "transaction.state.log.min.isr=1", "transaction.state.log.num.partitions=1",
		"group.initial.rebalance.delay.ms=0", "group.min.session.timeout.ms=500",
	}, "\n"))
	java := func(args ...string) *exec.Cmd {
		quick := []string{"-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Djava.io.tmpdir=" + s.dir, "-cp", classPath}
		cmd := exec.Command("java", append(quick, args...)...)
		cmd.Dir = s.dir
		return cmd
	}
	if out, err := java("kafka.tools.StorageTool", "format", "-c", config, "-t", "c3Fzb25jZS10ZXN0cy0wMQ").CombinedOutput(); err != nil {
		t.Fatalf("formatting Kafka's storage: %v\n%s", err, out)
	}
	s.ready = "Kafka Server started"
	s.command = func() *exec.Cmd { return java("kafka.Kafka", config) }
	s.Start()
	return s
}

// findAbove looks for a path that make installs, from the test's directory upwards.
func findAbove(t testing.TB, path string) string {
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, path)); err == nil {
			return filepath.Join(dir, path)
		}
	}
	t.Fatalf("%s is missing; make test-adapters installs it", path)
	return ""
}
