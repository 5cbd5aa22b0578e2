// Package bridge lets KubeFleet's hub agent take its wake-ups from scheduler-watcher.
//
// A Bridge stands between the agent's own member cluster watcher and the agent's own queue. While
// scheduler-watcher answers, the Bridge holds back that watcher's keys, and queues those that
// scheduler-watcher hands out. At all other times it passes every key on, so the agent is stock. The
// exception is a cluster that is leaving, for which it waits a minute longer.
//
// One value plays three roles, which Go matches by their methods:
//
//   - the queue writer of the member cluster watcher (Add, AddRateLimited, AddAfter, AddBatched);
//   - an event handler on the MemberCluster informer (OnAdd, OnUpdate, OnDelete);
//   - a runnable of the manager (Start), which runs only on the agent's leader.
package bridge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Queue is the part of the agent's scheduling queue that a Bridge writes to.
type Queue[K ~string] interface {
	Add(key K)
	AddRateLimited(key K)
	AddAfter(key K, delay time.Duration)
}

// Options configures a Bridge. With the zero value, the agent is stock.
type Options struct {
	// URL is scheduler-watcher's Service, or its replicas separated by commas.
	URL string
	// TokenFile holds a bearer token for the audience "hubside". It is read for each request.
	TokenFile string
	// CAFile holds the CA of an https URL, as PEM. It is read for each connection. The default is the system's.
	CAFile string
	// SkipResourcePlacements drops the keys of ResourcePlacements, for an agent that runs without them.
	SkipResourcePlacements bool
	// ReleaseInterval is how often the held keys are queued after all, which bounds the delay of any
	// wake-up that scheduler-watcher misses. The default is 10 minutes.
	ReleaseInterval time.Duration
	// Logger is told of each change between the two watchers, with the cause. The default is slog's.
	Logger *slog.Logger
}

// maxStandbys is how many standbys may answer before that counts as a failure. A Service sends each new
// connection to any replica, so trying again at once soon finds the leader.
const maxStandbys = 8

// timing is a field of the Bridge so that tests can shorten it.
type timing struct {
	wait    time.Duration // how long one poll waits for a claim
	timeout time.Duration // how long one request may take
	retry   time.Duration // the pause after a failure
	tick    time.Duration // how often the gate's timers are looked at
}

// Bridge is a gate in front of the agent's queue. Its methods may be called from any goroutine.
type Bridge[K ~string] struct {
	queue  Queue[K]
	client *client // nil without a URL
	timing timing
	log    *slog.Logger

	skipResourcePlacements bool

	mutex sync.Mutex
	gate  *gate[K]
}

// New returns a Bridge that writes to queue. It passes every key on until Start is called.
func New[K ~string](queue Queue[K], options Options) (*Bridge[K], error) {
	if options.ReleaseInterval < 0 {
		return nil, fmt.Errorf("hubside: ReleaseInterval is negative: %v", options.ReleaseInterval)
	}
	if options.ReleaseInterval == 0 {
		options.ReleaseInterval = 10 * time.Minute
	}
	if options.Logger == nil {
		options.Logger = slog.Default()
	}
	b := &Bridge[K]{
		queue:  queue,
		timing: timing{wait: 5 * time.Second, timeout: 10 * time.Second, retry: time.Second, tick: time.Second},
		log:    options.Logger,
		gate:   newGate[K](options.ReleaseInterval),

		skipResourcePlacements: options.SkipResourcePlacements,
	}
	if options.URL != "" {
		var err error
		if b.client, err = newClient(options); err != nil {
			return nil, fmt.Errorf("hubside: %w", err)
		}
	}
	return b, nil
}

// Add passes the key on.
func (b *Bridge[K]) Add(key K) { b.queue.Add(key) }

// AddRateLimited passes the key on.
func (b *Bridge[K]) AddRateLimited(key K) { b.queue.AddRateLimited(key) }

// AddAfter passes the key on.
func (b *Bridge[K]) AddAfter(key K, delay time.Duration) { b.queue.AddAfter(key, delay) }

// AddBatched is what the stock watcher calls. The key is held while scheduler-watcher is in charge.
func (b *Bridge[K]) AddBatched(key K) {
	b.update(func(g *gate[K], now time.Time) []K { return g.stockKey(key, now) })
}

// OnAdd notes a MemberCluster that the agent's cache now has.
func (b *Bridge[K]) OnAdd(cluster any, _ bool) { b.observe(describe(cluster)) }

// OnUpdate notes a MemberCluster that the agent's cache now has.
func (b *Bridge[K]) OnUpdate(_, cluster any) { b.observe(describe(cluster)) }

// OnDelete notes that a MemberCluster is gone.
func (b *Bridge[K]) OnDelete(cluster any) {
	gone := describe(cluster)
	gone.leaving = false
	b.observe(gone)
}

func (b *Bridge[K]) observe(cluster clusterState) {
	b.update(func(g *gate[K], now time.Time) []K {
		g.setLeaving(cluster.name, cluster.leaving, now)
		return g.cacheReached(cluster.version, now)
	})
}

// Start takes claims until ctx is done. It never fails, as the stock watcher covers every failure.
func (b *Bridge[K]) Start(ctx context.Context) error {
	if b.client == nil {
		return nil
	}
	var timers sync.WaitGroup
	timers.Add(1)
	go func() {
		defer timers.Done()
		for pause(ctx, b.timing.tick) {
			b.update((*gate[K]).tick)
		}
	}()
	b.run(ctx)
	timers.Wait()
	b.update((*gate[K]).stop)
	b.client.http.CloseIdleConnections()
	return nil
}

func (b *Bridge[K]) run(ctx context.Context) {
	report, standbys := reporter{log: b.log}, 0
	for {
		err := b.consume(ctx, &report)
		if ctx.Err() != nil {
			return
		}
		b.client.tryNextServer()
		if standbys++; errors.Is(err, errStandby) && standbys < maxStandbys {
			continue
		}
		standbys = 0
		b.update((*gate[K]).fallBack)
		report.stock(err)
		if !pause(ctx, b.timing.retry) {
			return
		}
	}
}

// consume takes claims from one server until something fails.
func (b *Bridge[K]) consume(ctx context.Context, report *reporter) error {
	// An answer to no claims shows the server's mode, and takes nothing from its other consumers.
	reply, err := b.client.answer(ctx, nil, b.timing.timeout)
	for err == nil {
		if reply.Leaving != "gone" {
			return fmt.Errorf("scheduler-watcher runs with --leaving %q, which can delete the workloads of "+
				"a leaving cluster; give it --leaving gone", reply.Leaving)
		}
		ids := b.take(reply, report)
		if len(ids) > 0 {
			reply, err = b.client.answer(ctx, ids, b.timing.timeout)
		} else {
			reply, err = b.client.claim(ctx, b.timing.wait, b.timing.timeout)
		}
	}
	return err
}

// take hands a reply to the gate, and returns the claims to answer. They are done once they are taken,
// because an agent that restarts reruns every placement.
func (b *Bridge[K]) take(reply *reply, report *reporter) (ids []string) {
	var inCharge bool
	b.update(func(g *gate[K], now time.Time) []K {
		keys := g.watchReached(revision(reply.WatchResourceVersion), now)
		inCharge = g.inCharge
		for _, claim := range reply.Claims {
			ids = append(ids, claim.ID)
			if !b.skipResourcePlacements || !strings.Contains(claim.Placement, "/") {
				keys = append(keys, g.claimed(K(claim.Placement), revision(claim.ResourceVersion), now)...)
			}
		}
		return keys
	})
	if inCharge {
		report.bridged()
	} else {
		report.stock(errWatchBehind)
	}
	return ids
}

// update changes the gate, and then queues the keys that it lets through, outside the lock.
func (b *Bridge[K]) update(change func(*gate[K], time.Time) []K) {
	b.mutex.Lock()
	keys := change(b.gate, time.Now())
	b.mutex.Unlock()
	for _, key := range keys {
		b.queue.Add(key)
	}
}

// revision is a resourceVersion as a number, or 0 if it is empty or none.
func revision(resourceVersion string) uint64 {
	number, err := strconv.ParseUint(resourceVersion, 10, 64)
	if err != nil {
		return 0
	}
	return number
}

// pause returns false if ctx is done first.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
