package bridge

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// placementKey stands for KubeFleet's own type of key.
type placementKey string

// memberCluster stands for an object of the informer. It is its resourceVersion.
type memberCluster string

func (c memberCluster) GetName() string                  { return "east" }
func (c memberCluster) GetResourceVersion() string       { return string(c) }
func (c memberCluster) GetDeletionTimestamp() *time.Time { return nil }

type leavingCluster struct{ memberCluster }

func (c *leavingCluster) GetDeletionTimestamp() *time.Time { return &time.Time{} }

// agent is a bridge with the queue that it writes to, and its log.
type agent struct {
	*Bridge[placementKey]
	stop func()

	mutex  sync.Mutex
	queued []string
	logged strings.Builder
}

type agentQueue struct{ *agent }

func (q agentQueue) Add(key placementKey) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.queued = append(q.queued, string(key))
}

func (q agentQueue) AddRateLimited(key placementKey) { q.Add("rate-limited " + key) }

func (q agentQueue) AddAfter(key placementKey, delay time.Duration) {
	q.Add(key + " after " + placementKey(delay.String()))
}

func (a *agent) Write(line []byte) (int, error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return a.logged.Write(line)
}

func newAgent(t *testing.T, options Options) *agent {
	t.Helper()
	a := &agent{}
	options.Logger = slog.New(slog.NewTextHandler(a, nil))
	var err error
	if a.Bridge, err = New(agentQueue{a}, options); err != nil {
		t.Fatal(err)
	}
	a.timing.wait, a.timing.retry, a.timing.tick = 200*time.Millisecond, 20*time.Millisecond, 20*time.Millisecond
	return a
}

func (a *agent) start(t *testing.T) *agent {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- a.Start(ctx) }()
	a.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			t.Errorf("Start: %v", err)
		}
	})
	t.Cleanup(func() {
		a.stop()
		if t.Failed() {
			t.Logf("the bridge logged:\n%s", a.logText())
		}
	})
	return a
}

func (a *agent) logText() string {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return a.logged.String()
}

// drain returns the keys that were queued since the last call.
func (a *agent) drain() (keys []string) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	keys, a.queued = a.queued, nil
	return keys
}

func (a *agent) waitForKeys(t *testing.T, keys ...string) (seen []string) {
	t.Helper()
	eventually(t, "it queues "+strings.Join(keys, ", "), func() bool {
		seen = append(seen, a.drain()...)
		return !slices.ContainsFunc(keys, func(key string) bool { return !slices.Contains(seen, key) })
	})
	return seen
}

func (a *agent) waitForLog(t *testing.T, text string) {
	t.Helper()
	eventually(t, "it logs "+text, func() bool { return strings.Contains(a.logText(), text) })
}

// hold offers the key as the stock watcher does, until the bridge holds it.
func (a *agent) hold(t *testing.T, key string) {
	t.Helper()
	eventually(t, "it holds "+key, func() bool {
		a.AddBatched(placementKey(key))
		return !slices.Contains(a.drain(), key)
	})
}

func eventually(t *testing.T, what string, reached func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !reached(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}
