package main

import "time"

// guard watches the started member, and calls stop if it must not go on.
func (g *gate) guard(opening answer, stop func()) {
	if expired, last := g.watch(opening); expired {
		say("stopping the member, which has not joined yet (%s): %s", last.Reason, last.Message)
		stop()
	} else if last.Joined {
		say("joined: %s", last.Message)
	}
}

// watch asks each second whether the started member may go on. It returns false once the member
// has joined, or true, with the reason, once the last permit has run out.
func (g *gate) watch(opening answer) (bool, answer) {
	if opening.Permit == 0 {
		return false, opening
	}
	type reply struct {
		answer
		askedAt time.Time
		err     error
	}
	replies, ended := make(chan reply), make(chan struct{})
	defer close(ended)
	// Each question runs by itself, so that one slow answer does not use up the permit.
	ask := func() {
		askedAt := time.Now()
		decision, err := g.agent.ask(nil)
		select {
		case replies <- reply{decision, askedAt, err}:
		case <-ended:
		}
	}
	last, lastAskedAt := opening, time.Now()
	go ask()
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	deadline := lastAskedAt.Add(seconds(opening.Permit))
	for last.Permit > 0 && !last.Joined {
		expiry := time.After(time.Until(deadline))
		if last.Open && g.startWithoutAgent {
			expiry = nil
		}
		select {
		case <-ticker.C:
			go ask()
		case <-expiry:
			if last.Open {
				last = answer{Reason: "NoAgent", Message: "this node's agent does not answer in time"}
			}
			return true, last
		case next := <-replies:
			if next.err != nil || next.askedAt.Before(lastAskedAt) {
				continue
			}
			last, lastAskedAt = next.answer, next.askedAt
			// A consent only puts the deadline off, and a refusal only brings it forward.
			if until := next.askedAt.Add(seconds(next.Permit)); next.Open == until.After(deadline) {
				deadline = until
			}
		}
	}
	return false, last
}
