package bridge

import (
	"slices"
	"testing"
	"time"
)

func at(seconds int) time.Time { return time.Unix(1_700_000_000+int64(seconds), 0) }

func expect(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Fatalf("%s: queued %q, want %q", what, got, want)
	}
}

// gateInCharge has both caches at version 10.
func gateInCharge() *gate[string] {
	g := newGate[string](10 * time.Minute)
	g.cacheReached(10, at(0))
	g.watchReached(10, at(0))
	return g
}

func TestStockKeysAreHeldOnlyWhileTheWatcherIsInCharge(t *testing.T) {
	g := newGate[string](10 * time.Minute)
	expect(t, "before any reply", g.stockKey("a", at(0)), "a")
	g.watchReached(0, at(0))
	for _, key := range []string{"a", "b", "a"} {
		expect(t, "in charge", g.stockKey(key, at(1)))
	}
	expect(t, "a failure", g.fallBack(at(2)), "a", "b")
	expect(t, "after it", g.stockKey("c", at(3)), "c")
	expect(t, "another failure", g.fallBack(at(4)))
}

func TestHeldKeysAreReleasedSlowly(t *testing.T) {
	g := gateInCharge()
	g.stockKey("a", at(100))
	g.stockKey("b", at(600))
	expect(t, "early", g.tick(at(699)))
	expect(t, "on time", g.tick(at(700)), "a", "b")
	expect(t, "still in charge", g.stockKey("a", at(701)))
	expect(t, "the next interval", g.tick(at(702)))
}

func TestAClaimWaitsForTheAgentsCache(t *testing.T) {
	g := gateInCharge()
	expect(t, "the cache has it", g.claimed("a", 10, at(0)), "a")
	expect(t, "the cache is behind", g.claimed("a", 12, at(0)))
	expect(t, "a later claim", g.claimed("b", 15, at(0)))
	expect(t, "not far enough", g.cacheReached(11, at(1)))
	expect(t, "far enough for one", g.cacheReached(12, at(1)), "a")
	expect(t, "an older version", g.cacheReached(3, at(1)))
	expect(t, "past the other", g.cacheReached(20, at(2)), "b")
	expect(t, "nothing is left", g.tick(at(100)))
}

func TestAParkedClaimIsQueuedAfterTenSecondsAndAgainWhenTheCacheArrives(t *testing.T) {
	g := gateInCharge()
	g.claimed("a", 12, at(0))
	g.claimed("a", 14, at(8))
	expect(t, "early", g.tick(at(9)))
	expect(t, "the first claim's deadline", g.tick(at(10)), "a")
	expect(t, "only once", g.tick(at(30)))
	expect(t, "the first claim's version", g.cacheReached(12, at(31)))
	expect(t, "the second's", g.cacheReached(14, at(31)), "a")

	g.claimed("b", 20, at(40))
	g.stockKey("c", at(40))
	expect(t, "stopping", g.stop(at(41)), "b", "c")
}

func TestAClaimWithoutAVersionLetsTheStockWatcherThrough(t *testing.T) {
	g := gateInCharge()
	expect(t, "the claim", g.claimed("a", 0, at(0)), "a")
	expect(t, "soon after", g.stockKey("b", at(9)), "b")
	expect(t, "later", g.stockKey("b", at(10)))
}

func TestAWatchThatStaysBehindHandsOverToTheStockWatcher(t *testing.T) {
	g := gateInCharge()
	g.stockKey("a", at(0))
	expect(t, "a quiet fleet", g.watchReached(10, at(500)))

	// A busy fleet: the watch is always a little behind, and moves.
	for step := 1; step <= 10; step++ {
		g.cacheReached(uint64(10+step), at(500+5*step))
		expect(t, "a busy fleet", g.watchReached(uint64(9+step), at(500+5*step)))
	}
	expect(t, "briefly stalled", g.watchReached(19, at(560)))
	expect(t, "stalled", g.watchReached(19, at(561)), "a")
	expect(t, "while stalled", g.stockKey("b", at(562)), "b")
	g.watchReached(20, at(563))
	expect(t, "caught up", g.stockKey("b", at(564)))
}

func TestNoStockKeyPassesWhileAClusterIsLeaving(t *testing.T) {
	g := gateInCharge()
	g.stockKey("a", at(0))
	g.setLeaving("east", true, at(590))
	expect(t, "the timer", g.tick(at(600)))
	expect(t, "the leader stops", g.fallBack(at(610)))
	expect(t, "while nobody leads", g.stockKey("b", at(611)))
	g.watchReached(10, at(620))
	expect(t, "the new leader's claim", g.claimed("elsewhere", 0, at(620)), "elsewhere")
	expect(t, "after a claim without a version", g.stockKey("c", at(621)))
	expect(t, "long after the restart", g.tick(at(900)))
	g.setLeaving("east", false, at(901))
	expect(t, "the cluster is gone", g.tick(at(902)), "a", "b", "c")
	g.stockKey("d", at(903))
	expect(t, "back to the slow timer", g.tick(at(904)))
}

func TestALeavingClusterShutsTheGateOnlyForSoLong(t *testing.T) {
	g := gateInCharge()
	g.setLeaving("east", true, at(0))
	g.stockKey("a", at(0))
	g.setLeaving("east", true, at(500))
	expect(t, "a long leave", g.tick(at(959)))
	expect(t, "too long a leave", g.tick(at(960)), "a")

	g.setLeaving("west", true, at(1000))
	g.stockKey("b", at(1000))
	g.fallBack(at(1000))
	expect(t, "a short absence", g.fallBack(at(1059)))
	expect(t, "too long an absence", g.tick(at(1060)), "b")
	expect(t, "stock from then on", g.stockKey("c", at(1061)), "c")

	g = newGate[string](time.Minute)
	g.setLeaving("east", true, at(0))
	g.fallBack(at(0))
	expect(t, "never connected", g.stockKey("d", at(1)), "d")
}
