package bridge

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
	"unicode"
)

const (
	maxClaims     = 1000 // the server's limit
	maxReplyBytes = 16 << 20
)

var errStandby = errors.New("it stands by")

// reply holds what the bridge reads of the replies of /v1/claims and /v1/claims/answers.
type reply struct {
	Leaving              string  `json:"leaving"`
	WatchResourceVersion string  `json:"watchResourceVersion"`
	Claims               []claim `json:"claims"`
}

type claim struct {
	ID              string `json:"id"`
	Placement       string `json:"placement"`
	ResourceVersion string `json:"resourceVersion"`
}

// client speaks to scheduler-watcher, one request at a time. Its connection is kept, so behind a Service
// it stays with the leader. A standby closes the connection.
type client struct {
	servers   []*url.URL
	tokenFile string
	http      *http.Client
}

func newClient(options Options) (*client, error) {
	c := &client{tokenFile: options.TokenFile, http: &http.Client{
		// The token goes to the given servers only: through no proxy, and after no redirect.
		Transport:     &http.Transport{DialTLSContext: dialTLS(options.CAFile)},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	for index, text := range strings.Split(options.URL, ",") {
		server, err := url.Parse(strings.TrimSpace(text))
		if err != nil || (server.Scheme != "http" && server.Scheme != "https") || server.Host == "" {
			// The text is left out, as it may hold a password.
			return nil, fmt.Errorf("URL %d is not one such as https://scheduler-watcher.fleet-hubside.svc:8443", index+1)
		}
		c.servers = append(c.servers, server)
	}
	return c, nil
}

// dialTLS reads the CA for each connection, so that a new one needs no restart of the agent.
func dialTLS(caFile string) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		config := &tls.Config{MinVersion: tls.VersionTLS12}
		if caFile != "" {
			pem, err := os.ReadFile(caFile)
			if err != nil {
				return nil, fmt.Errorf("reading the CA: %w", err)
			}
			config.RootCAs = x509.NewCertPool()
			if !config.RootCAs.AppendCertsFromPEM(bytes.TrimPrefix(pem, []byte("\ufeff"))) {
				return nil, fmt.Errorf("%s holds no PEM certificate", caFile)
			}
		}
		return (&tls.Dialer{Config: config}).DialContext(ctx, network, address)
	}
}

// isPrivate reports whether nobody on the network can read a request to the server.
func isPrivate(server *url.URL) bool {
	host := server.Hostname()
	return server.Scheme == "https" || host == "localhost" || net.ParseIP(host).IsLoopback()
}

func (c *client) tryNextServer() {
	c.servers = append(c.servers[1:], c.servers[0])
}

func (c *client) claim(ctx context.Context, wait, timeout time.Duration) (*reply, error) {
	return c.post(ctx, "/v1/claims", map[string]any{"max": maxClaims, "wait": wait.Seconds()}, timeout)
}

// answer ends the claims as done. One that has expired is handed out again, which does no harm.
func (c *client) answer(ctx context.Context, ids []string, timeout time.Duration) (*reply, error) {
	return c.post(ctx, "/v1/claims/answers", map[string]any{"done": append([]string{}, ids...)}, timeout)
}

func (c *client) post(ctx context.Context, path string, body any, timeout time.Duration) (*reply, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	target := c.servers[0].JoinPath(path)
	request, err := c.newRequest(ctx, target, body)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading the reply of %s: %w", target.Redacted(), err)
	case len(text) > maxReplyBytes:
		return nil, fmt.Errorf("the reply of %s is longer than %d MiB", target.Redacted(), maxReplyBytes>>20)
	case response.StatusCode == http.StatusNotFound:
		return nil, fmt.Errorf("%s answered 404: it is not scheduler-watcher, or too old a one", target.Redacted())
	case response.StatusCode == http.StatusServiceUnavailable && namesLeader(text):
		return nil, fmt.Errorf("%s answered 503: %w", target.Redacted(), errStandby)
	case response.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("%s answered %d: %.200s", target.Redacted(), response.StatusCode, text)
	}
	var parsed reply
	if err := json.Unmarshal(text, &parsed); err != nil {
		return nil, fmt.Errorf("the reply of %s is unreadable: %w", target.Redacted(), err)
	}
	return &parsed, nil
}

func namesLeader(refusal []byte) bool {
	var parsed struct{ Leader string }
	return json.Unmarshal(refusal, &parsed) == nil && parsed.Leader != ""
}

func (c *client) newRequest(ctx context.Context, target *url.URL, body any) (*http.Request, error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.tokenFile != "" {
		if !isPrivate(target) {
			return nil, fmt.Errorf("the token would go to %s in the clear; use https, with CAFile", target.Host)
		}
		token, err := readToken(c.tokenFile)
		if err != nil {
			return nil, err
		}
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return request, nil
}

func readToken(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("reading the token: %w", err)
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff"))
	if token == "" || strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c >= unicode.MaxASCII }) {
		return "", fmt.Errorf("%s must hold one token", path)
	}
	return token, nil
}
