//go:build hub

// These tests need a hub, which `cargo xtask verify bridge` provides: the cluster `east`, and the settled
// placements `web` (env=prod), `other` (env=dev) and `shop/db` (env=prod).

package bridge

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

func setting(t *testing.T, name string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		t.Fatalf("%s is not set: run `cargo xtask verify bridge`", name)
	}
	return value
}

// replica is a running scheduler-watcher.
type replica struct {
	url     string
	process *os.Process
	kill    func()
}

func startReplica(t *testing.T, flags ...string) *replica {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := listener.Addr().String()
	listener.Close()
	var log bytes.Buffer
	command := exec.Command(setting(t, "TEST_WATCHER"), append([]string{"run", "--listen=" + address}, flags...)...)
	command.Stderr = &log
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	r := &replica{url: "http://" + address, process: command.Process}
	r.kill = sync.OnceFunc(func() {
		command.Process.Kill()
		command.Wait()
	})
	t.Cleanup(func() {
		r.kill()
		if t.Failed() {
			t.Logf("%s logged:\n%s", address, &log)
		}
	})
	eventually(t, "the replica is ready", func() bool { return r.get("/readyz") == "ok\n" })
	return r
}

func (r *replica) get(path string) string {
	response, err := http.Get(r.url + path)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func (r *replica) hasMetrics(lines ...string) bool {
	metrics := strings.Split(r.get("/metrics"), "\n")
	return !slices.ContainsFunc(lines, func(line string) bool { return !slices.Contains(metrics, line) })
}

// labelEast sets the label `env`, and returns the cluster as the agent's informer would get it.
func labelEast(t *testing.T, env string) memberCluster {
	t.Helper()
	version, err := exec.Command(setting(t, "TEST_KUBECTL"), "label", "--overwrite", "--cache-dir="+t.TempDir(),
		"membercluster/east", "env="+env, "--output=jsonpath={.metadata.resourceVersion}").Output()
	if err != nil {
		t.Fatalf("labelling east: %v", err)
	}
	return memberCluster(version)
}

func (a *agent) hasParked(key placementKey) bool {
	a.Bridge.mutex.Lock()
	defer a.Bridge.mutex.Unlock()
	_, parked := a.gate.parked[key]
	return parked
}

func TestHubTwoReplicasWithTokensThroughAFailover(t *testing.T) {
	flags := []string{
		"--leaving=gone", "--api-auth=kubernetes",
		"--leader-elect-lease-duration=8s", "--leader-elect-renew-deadline=7s", "--leader-elect-retry-period=200ms",
	}
	east := labelEast(t, "none")
	leader := startReplica(t, flags...)
	eventually(t, "the first leads", leader.leads)
	standby := startReplica(t, flags...)

	tokenFile := filepath.Join(t.TempDir(), "token")
	writeFile(t, tokenFile, "expired")
	a := newAgent(t, Options{URL: standby.url + "," + leader.url, TokenFile: tokenFile})
	a.OnAdd(east, true)
	a.start(t).waitForLog(t, "answered 401")
	a.AddBatched("web")
	expect(t, "with a bad token", a.drain(), "web")

	writeFile(t, tokenFile, setting(t, "TEST_TOKEN")+"\n")
	a.waitForKeys(t, "other", "shop/db", "web")
	eventually(t, "every claim is answered", func() bool {
		return leader.hasMetrics(`hubside_watcher_queue_depth{state="claimed"} 0`, "hubside_watcher_claims_total 3")
	})
	a.hold(t, "other")

	east = labelEast(t, "prod")
	eventually(t, "the claim is parked", func() bool { return a.hasParked("web") && a.hasParked("shop/db") })
	a.OnUpdate(nil, east)
	if seen := a.waitForKeys(t, "shop/db", "web"); slices.Contains(seen, "other") {
		t.Fatalf("a placement that the label cannot affect was queued: %q", seen)
	}

	leader.kill()
	a.waitForKeys(t, "other")
	a.waitForKeys(t, "shop/db", "web")
	a.hold(t, "held")
	if err := standby.process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	a.waitForKeys(t, "held")
}

func (r *replica) leads() bool {
	return slices.ContainsFunc(strings.Split(r.get("/metrics"), "\n"), func(line string) bool {
		return strings.HasPrefix(line, "leader_election_master_status") && strings.HasSuffix(line, " 1")
	})
}

func TestHubLeavingStartKeepsTheStockWatcherAndClaimsNothing(t *testing.T) {
	t.Parallel()
	watcher := startReplica(t, "--leader-elect=false", "--leaving=start")
	a := newAgent(t, Options{URL: watcher.url}).start(t)
	a.waitForLog(t, "give it --leaving gone")
	a.AddBatched("web")
	time.Sleep(10 * a.timing.retry)
	expect(t, "stock", a.drain(), "web")
	if !watcher.hasMetrics("hubside_watcher_claims_total 0") {
		t.Fatal("the bridge took a claim")
	}
}

func TestHubAnAgentWithoutResourcePlacementsAndAWatchThatIsBehind(t *testing.T) {
	t.Parallel()
	watcher := startReplica(t, "--leader-elect=false", "--leaving=gone")
	a := newAgent(t, Options{URL: watcher.url, SkipResourcePlacements: true}).start(t)
	expect(t, "the first claims", a.waitForKeys(t, "other", "web"), "other", "web")

	a.OnUpdate(nil, memberCluster("999999999"))
	a.waitForLog(t, "is behind the agent's")
	a.AddBatched("web")
	expect(t, "stock", a.drain(), "web")
}
