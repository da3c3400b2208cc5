package kafkastream

import (
	"context"
	"errors"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// brokerHooks report failures that the client retries in silence. Any broker can answer
// watch, so nothing else would tell of a partition whose leader alone is unreachable.
type brokerHooks struct{ worker *worker }

func (h brokerHooks) OnBrokerConnect(broker kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, kgo.ErrClientClosed) {
		h.worker.warn("cannot connect to a broker", err, "broker", address(broker))
	}
}

func (h brokerHooks) OnBrokerRead(broker kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, err error) {
	if kmsg.Key(key) == kmsg.Fetch && errors.Is(err, os.ErrDeadlineExceeded) {
		h.worker.warn("a broker did not answer a fetch", err, "broker", address(broker))
	}
}

func address(broker kgo.BrokerMetadata) string {
	return net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
}
