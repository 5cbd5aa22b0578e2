package bridge

import (
	"errors"
	"log/slog"
	"time"
)

const (
	// A lasting cause is logged again this often, so that it is in the recent log.
	repeatInterval = time.Minute
	// Causes can differ with each attempt, for example by a port number.
	maxCausesPerInterval = 8
)

var errWatchBehind = errors.New("scheduler-watcher's watch of MemberClusters is behind the agent's")

// reporter logs which watcher is in charge, without a line for each attempt.
type reporter struct {
	log      *slog.Logger
	inCharge bool
	causes   map[string]bool // those logged since `since`
	since    time.Time
}

func (r *reporter) bridged() {
	if !r.inCharge {
		r.log.Info("hubside: taking wake-ups from scheduler-watcher")
	}
	r.inCharge, r.causes = true, nil
}

func (r *reporter) stock(cause error) {
	r.inCharge = false
	if r.causes == nil || time.Since(r.since) > repeatInterval {
		r.causes, r.since = map[string]bool{}, time.Now()
	}
	if text := cause.Error(); !r.causes[text] && len(r.causes) < maxCausesPerInterval {
		r.causes[text] = true
		r.log.Warn("hubside: using the stock watcher", "cause", text)
	}
}
