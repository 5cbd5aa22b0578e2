package bridge

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// serve answers every request with handle, on loopback. It is for replies that the real service never gives.
func serve(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		io.Copy(io.Discard, r.Body)
		time.Sleep(5 * time.Millisecond)
		handle(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func idle(w http.ResponseWriter, _ *http.Request) {
	fmt.Fprint(w, `{"leaving": "gone", "watchResourceVersion": "0"}`)
}

func TestWithoutAURLEveryCallIsPassedOn(t *testing.T) {
	a := newAgent(t, Options{}).start(t)
	a.OnDelete(struct{ Key string }{"a tombstone"})
	a.Add("a")
	a.AddBatched("b")
	a.AddAfter("c", time.Second)
	a.AddRateLimited("d")
	expect(t, "stock", a.drain(), "a", "b", "c after 1s", "rate-limited d")
}

func TestABadURLIsRefusedWithoutBeingQuoted(t *testing.T) {
	for _, url := range []string{"watcher:8080", "http://", "http://127.0.0.1:1,", "ftp://me:secret@127.0.0.1"} {
		_, err := New(agentQueue{}, Options{URL: url})
		if err == nil || !strings.Contains(err.Error(), "is not one such as") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestEachBadReplyReleasesTheHeldKeysAndNamesItsCause(t *testing.T) {
	text := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }
	}
	cases := map[string]http.HandlerFunc{
		`answered 503: one\ntwo`: text(503, "one\ntwo"),
		"too old":                text(404, ""),
		"is unreadable":          text(200, "<html>"),
		"longer than 16 MiB":     text(200, strings.Repeat(" ", maxReplyBytes+1)),
		"give it --leaving gone": text(200, `{"leaving": "start", "claims": [{"id": "1", "placement": "harmful"}]}`),
		"answered 307":           http.RedirectHandler("/elsewhere", 307).ServeHTTP,
		"deadline exceeded":      func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	}
	for cause, fail := range cases {
		t.Run(cause, func(t *testing.T) {
			var broken atomic.Bool
			a := newAgent(t, Options{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
				if broken.Load() {
					fail(w, r)
				} else {
					idle(w, r)
				}
			})})
			if cause == "deadline exceeded" {
				a.timing.timeout = time.Second
			}
			a.start(t).hold(t, "held")
			broken.Store(true)
			a.waitForLog(t, cause)
			expect(t, "after the failure", a.waitForKeys(t, "held"), "held")
			broken.Store(false)
			a.hold(t, "again")
			a.stop()
			expect(t, "stopping", a.drain(), "again")
		})
	}
}

func TestHeldKeysAreReleasedByTheTimer(t *testing.T) {
	a := newAgent(t, Options{URL: serve(t, idle), ReleaseInterval: 300 * time.Millisecond}).start(t)
	a.hold(t, "held")
	a.waitForKeys(t, "held")
}

func TestATokenFileIsReadAsPeopleSaveItAndNeverQuoted(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	for _, content := range []string{"secret", "secret\n", "\ufeffsecret\r\n", "  secret \n\n"} {
		writeFile(t, path, content)
		if token, err := readToken(path); token != "secret" || err != nil {
			t.Errorf("%q gives %q, %v", content, token, err)
		}
	}
	for _, content := range []string{"", "secret\nother", "Bearer secret", "s\x00e\x00cret"} {
		writeFile(t, path, content)
		if _, err := readToken(path); err == nil || err.Error() != path+" must hold one token" {
			t.Errorf("%q gives %v", content, err)
		}
	}
}

func TestTheCAIsReadForEachConnection(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(idle))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	newAgent(t, Options{URL: server.URL}).start(t).waitForLog(t, "failed to verify certificate")

	path := filepath.Join(t.TempDir(), "ca.crt")
	a := newAgent(t, Options{URL: server.URL, CAFile: path}).start(t)
	a.waitForLog(t, "reading the CA")
	writeFile(t, path, "not PEM")
	a.waitForLog(t, "holds no PEM certificate")
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	writeFile(t, path, "\ufeff"+strings.ReplaceAll(string(ca), "\n", "\r\n"))
	a.hold(t, "held")
}

func TestATokenGoesOnlyOverTLSOrToLoopback(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	writeFile(t, path, "secret")
	cases := map[string]bool{
		"https://watcher.invalid": true, "http://localhost:1": true, "http://[::1]:1": true, "http://watcher.invalid": false,
	}
	for url, allowed := range cases {
		c, err := newClient(Options{URL: url, TokenFile: path})
		if err != nil {
			t.Fatal(err)
		}
		// The request is only put together, and never sent.
		if _, err := c.newRequest(context.Background(), c.servers[0], nil); (err == nil) != allowed {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestAFewStandbysAreNoFailure(t *testing.T) {
	var requests atomic.Int32
	a := newAgent(t, Options{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) < maxStandbys {
			http.Error(w, `{"leader": "other"}`, http.StatusServiceUnavailable)
		} else {
			idle(w, r)
		}
	})}).start(t)
	a.waitForLog(t, "taking wake-ups")
	if strings.Contains(a.logText(), "stock watcher") {
		t.Fatal("it fell back")
	}
}

func TestALeaveIsReadFromTheInformersObjects(t *testing.T) {
	for _, gone := range []any{&leavingCluster{"0"}, struct{ Key string }{"east"}} {
		a := newAgent(t, Options{URL: serve(t, idle), ReleaseInterval: time.Millisecond})
		a.OnAdd(memberCluster("0"), true)
		a.OnUpdate(nil, &leavingCluster{"0"})
		a.start(t).hold(t, "held")
		time.Sleep(5 * a.timing.tick)
		expect(t, "while it is leaving", a.drain())
		a.OnDelete(gone)
		a.waitForKeys(t, "held")
	}
}
