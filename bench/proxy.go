package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A proxy stands between the functions and the emulator. It delays each call,
// keeps it for billing, and adds the old item to a refusal, as DynamoDB does.
type proxy struct {
	backend string
	client  *http.Client
	delay   atomic.Int64 // a time.Duration

	mu    sync.Mutex
	calls []call
}

// A call is kept and priced after the timing has stopped, because pricing takes CPU
// from the cores that are being measured.
type call struct {
	operation string
	body      []byte
}

func newProxy(backend string) *proxy {
	return &proxy{backend: backend, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true}}}
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	target := r.Header.Get("X-Amz-Target")
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	c := call{target[strings.LastIndex(target, ".")+1:], body}
	p.mu.Lock()
	p.calls = append(p.calls, c)
	p.mu.Unlock()

	status, reply, err := p.forward(c)
	delay := time.Duration(p.delay.Load())
	if start := time.Now(); err == nil && status == http.StatusBadRequest {
		reply, err = p.addOldItems(c, reply)
		delay -= time.Since(start) // DynamoDB would have had it to hand
	}
	if err := errors.Join(err, sleep(delay)); err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	w.Header().Set("Content-Type", "application/x-amz-json-1.0")
	w.Header().Set("X-Amz-Crc32", strconv.FormatUint(uint64(crc32.ChecksumIEEE(reply)), 10))
	w.WriteHeader(status)
	_, _ = w.Write(reply) // a caller that has gone fails its own run
}

func (p *proxy) forward(c call) (status int, reply []byte, err error) {
	req, err := http.NewRequest(http.MethodPost, p.backend, bytes.NewReader(c.body))
	if err != nil {
		return 0, nil, err
	}
	req.Header.Set("X-Amz-Target", "DynamoDB_20120810."+c.operation)
	req.Header.Set("Content-Type", "application/x-amz-json-1.0")
	resp, err := p.client.Do(req)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	reply, err = io.ReadAll(resp.Body)
	return resp.StatusCode, reply, err
}

func (p *proxy) addOldItems(c call, reply []byte) ([]byte, error) {
	var req request
	var refusal map[string]any
	if err := errors.Join(json.Unmarshal(c.body, &req), json.Unmarshal(reply, &refusal)); err != nil {
		return nil, err
	}
	var err error
	if kind, _ := refusal["__type"].(string); strings.HasSuffix(kind, "ConditionalCheckFailedException") {
		err = p.addOldItem(refusal, &req.write)
	}
	reasons, _ := refusal["CancellationReasons"].([]any)
	for i, r := range reasons {
		if reason, _ := r.(map[string]any); reason["Code"] == "ConditionalCheckFailed" {
			for _, w := range req.TransactItems[i] {
				err = errors.Join(err, p.addOldItem(reason, w))
			}
		}
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(refusal)
}

func (p *proxy) addOldItem(to map[string]any, w *write) error {
	if w.ReturnValuesOnConditionCheckFailure != "ALL_OLD" || w.Item == nil {
		return nil
	}
	get, err := json.Marshal(write{TableName: w.TableName, Key: attributes{"id": w.Item["id"]}})
	if err != nil {
		return err
	}
	_, reply, err := p.forward(call{"GetItem", get})
	if err != nil {
		return err
	}
	return json.Unmarshal(reply, &to)
}

// take returns the calls since the last take.
func (p *proxy) take() []call {
	p.mu.Lock()
	defer p.mu.Unlock()
	calls := p.calls
	p.calls = nil
	return calls
}
