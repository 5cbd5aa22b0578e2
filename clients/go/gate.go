package bridge

import (
	"maps"
	"slices"
	"time"
)

const (
	// maxLag is how far the agent's cache and scheduler-watcher's may be apart before the gate stops waiting.
	maxLag = 10 * time.Second
	// maxLeave is how long one leaving cluster keeps the gate shut. KubeFleet waits 15 minutes for its agent.
	maxLeave = 16 * time.Minute
	// maxAbsence is how long the gate stays shut for a leaving cluster without scheduler-watcher.
	maxAbsence = time.Minute
)

// gate decides which keys reach the agent's queue, and when. It does no I/O: each method takes the
// time, and returns the keys to queue now.
type gate[K ~string] struct {
	inCharge  bool      // whether scheduler-watcher is, so that the stock watcher's keys are held
	openUntil time.Time // until then, the stock watcher's keys pass all the same

	held            map[K]struct{}
	heldSince       time.Time
	releaseInterval time.Duration
	releaseIsDue    bool // a release was put off for a leaving cluster

	leaving   map[string]time.Time // since when the agent's cache has shown each cluster as leaving
	awaySince time.Time            // when scheduler-watcher was last in charge

	// Claims that wait for the agent's cache. A cycle on an older cache would waste them.
	parked map[K]parkedClaim

	cacheVersion uint64 // the highest in the agent's cache
	// A version that the agent has had since aheadSince, and scheduler-watcher has not reported. 0 if none.
	aheadVersion uint64
	aheadSince   time.Time
}

type parkedClaim struct {
	version  uint64
	deadline time.Time // when the key is queued all the same; zero once it has been
}

func newGate[K ~string](releaseInterval time.Duration) *gate[K] {
	return &gate[K]{
		held: map[K]struct{}{}, parked: map[K]parkedClaim{}, leaving: map[string]time.Time{},
		releaseInterval: releaseInterval,
	}
}

// setLeaving takes the state of a cluster from the agent's informer. One that is gone is not leaving.
func (g *gate[K]) setLeaving(cluster string, leaving bool, now time.Time) {
	if !leaving {
		delete(g.leaving, cluster)
	} else if _, known := g.leaving[cluster]; !known {
		g.leaving[cluster] = now
	}
}

// isShut reports whether no key of the stock watcher may pass. A cycle unbinds a leaving cluster, which
// deletes workloads that were meant to stay there, and only scheduler-watcher knows which keys would.
func (g *gate[K]) isShut(now time.Time) bool {
	if !g.inCharge && now.Sub(g.awaySince) >= maxAbsence {
		return false
	}
	for _, since := range g.leaving {
		if now.Sub(since) < maxLeave {
			return true
		}
	}
	return false
}

// stockKey takes a key from the stock watcher.
func (g *gate[K]) stockKey(key K, now time.Time) []K {
	if !g.inCharge || now.Before(g.openUntil) {
		if !g.isShut(now) {
			return []K{key}
		}
		g.releaseIsDue = true
	}
	if len(g.held) == 0 {
		g.heldSince = now
	}
	g.held[key] = struct{}{}
	return nil
}

// claimed takes a key from scheduler-watcher, which needs clusters as fresh as version.
func (g *gate[K]) claimed(key K, version uint64, now time.Time) []K {
	if version == 0 {
		// The claim asks for the latest clusters, which an informer cannot promise. If its cache is
		// behind, the stock watcher wakes the key again as it catches up.
		g.openUntil = now.Add(maxLag)
	}
	if version <= g.cacheVersion {
		return []K{key}
	}
	claim := g.parked[key]
	claim.version = max(claim.version, version)
	if claim.deadline.IsZero() {
		claim.deadline = now.Add(maxLag)
	}
	g.parked[key] = claim
	return nil
}

// cacheReached takes a version from the agent's informer.
func (g *gate[K]) cacheReached(version uint64, now time.Time) (keys []K) {
	if version <= g.cacheVersion {
		return nil
	}
	g.cacheVersion = version
	if g.aheadVersion == 0 {
		g.aheadVersion, g.aheadSince = version, now
	}
	for key, claim := range g.parked {
		if claim.version <= version {
			delete(g.parked, key)
			keys = append(keys, key)
		}
	}
	return keys
}

// watchReached takes the version that scheduler-watcher reports in a reply. That puts it in charge,
// unless its watch has been behind the agent's for too long.
func (g *gate[K]) watchReached(version uint64, now time.Time) []K {
	switch {
	case version >= g.cacheVersion:
		g.aheadVersion = 0
	case version >= g.aheadVersion:
		g.aheadVersion, g.aheadSince = g.cacheVersion, now
	case now.Sub(g.aheadSince) > maxLag:
		return g.fallBack(now)
	}
	g.inCharge = true
	return nil
}

// fallBack puts the stock watcher in charge. Any held key may be one that scheduler-watcher missed.
func (g *gate[K]) fallBack(now time.Time) []K {
	if g.inCharge {
		g.inCharge, g.awaySince = false, now
	}
	return g.release(now)
}

// stop is fallBack for good: no timer will look at the parked claims again.
func (g *gate[K]) stop(now time.Time) []K {
	keys := slices.AppendSeq(g.fallBack(now), maps.Keys(g.parked))
	clear(g.parked)
	return keys
}

// tick returns the keys whose time is up.
func (g *gate[K]) tick(now time.Time) (keys []K) {
	if g.releaseIsDue || (len(g.held) > 0 && now.Sub(g.heldSince) >= g.releaseInterval) {
		keys = g.release(now)
	}
	// A deletion that the informer learns of from a new list never shows its version. The claim stays
	// parked, in case the cache is only slow.
	for key, claim := range g.parked {
		if !claim.deadline.IsZero() && !now.Before(claim.deadline) {
			g.parked[key] = parkedClaim{version: claim.version}
			keys = append(keys, key)
		}
	}
	return keys
}

func (g *gate[K]) release(now time.Time) []K {
	if g.releaseIsDue = g.isShut(now); g.releaseIsDue {
		return nil
	}
	keys := slices.Collect(maps.Keys(g.held))
	clear(g.held)
	return keys
}
