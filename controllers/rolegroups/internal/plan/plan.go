// Package plan decides one pass over a group, role by role: what to record of its instances, and what to do to their pods.
// It reads no cluster and no clock.
//
// The records must be stored before any step is taken. Each step follows from them and the pods alone,
// so a pass that is cut short is completed by the next.
package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/coordinate"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
)

// Input is all that is known of a role. Role does not change it.
type Input struct {
	Role *desired.Role
	// Revisions holds those that are stored, by hash.
	Revisions map[string]*desired.Revision
	Records   []rbg.Instance
	Ports     []rbg.AllocatedPort
	Pods      []*corev1.Pod
	// Held keeps the role from adding instances and starting updates.
	Held bool
	// NoNewPods keeps it from healing too, and so from deleting a pod that it would have to replace. Nor does a pod join a gang.
	NoNewPods bool
	// FreePort gives a number that no group has, if there is one.
	FreePort func() (int32, bool)
	Now      time.Time
}

// Outcome is a role's state once its records are stored, and the steps to take from there.
type Outcome struct {
	Status rbg.RoleStatus
	// Steps holds at most one for each pod, so they can be taken in any order.
	Steps []Step
	// Serving means that every desired instance is ready, and Ready that there are no others.
	Serving, Ready bool
	// BatchReady means that the role has instances, and that those it has so far are ready.
	BatchReady bool
	// GangSize counts the pods that exist or may be created now, without surge.
	GangSize int64
	// Dependencies are those that are not met.
	Dependencies []string
	// GrowthLimit and UpdateLimit are set while a policy's rule holds the role back.
	GrowthLimit, UpdateLimit *coordinate.Limit
	// PortsExhausted says that pods wait for a port.
	PortsExhausted bool
	// Rollout is a reason of the RollingUpdateInProgress condition.
	Rollout string
	// Hindrance is the first known cause of an instance not being ready.
	Hindrance string
	// Restarted says why instances are being recreated by this pass.
	Restarted []string
	// Again is when time alone will change the outcome, or zero.
	Again time.Time
}

// Step changes one pod. A new one has no Before, and one to delete has no After.
type Step struct{ Before, After *corev1.Pod }

type planner struct {
	Input
	Outcome
	// instances is sorted by index.
	instances []*instance
	// leftovers are the pods of instances that have no record.
	leftovers   map[int32][]*corev1.Pod
	differences map[[2]string]desired.Difference
	// ports are the numbers that are stored, are on a pod, or were drawn in this pass.
	ports map[rbg.PortOwner]int32
	// paced says that other roles' updates wait for this one's.
	paced bool
}

// observe is the first half of a role's pass, which depends on no other role.
func observe(input Input, paced bool) *planner {
	p := &planner{Input: input, paced: paced, differences: map[[2]string]desired.Difference{}}
	p.gather()
	p.recallPorts()
	for _, in := range p.instances {
		p.answerFailure(in)
		p.trackUpdate(in)
	}
	return p
}

// decide is the second half. A limit that is nil is none.
func (p *planner) decide(growth, update *coordinate.Limit) Outcome {
	p.scaleUp(growth)
	p.retireSurge()
	p.scaleDown()
	if !p.Held && !p.Role.Rollout.Paused {
		p.addSurge()
		p.startUpdates(update)
	}
	p.assignPorts()
	for _, in := range p.instances {
		p.advancePods(in)
	}
	for _, index := range slices.Sorted(maps.Keys(p.leftovers)) {
		p.Steps = append(p.Steps, tearDown(p.leftovers[index], p.revision)...)
	}
	p.summarise()
	return p.Outcome
}

func (p *planner) summarise() {
	p.Status.Name = p.Role.Name
	p.Status.Replicas = int32(len(p.leftovers))
	p.Rollout = p.rolloutReason()
	var existing, serving int32
	for _, in := range p.instances {
		if in.Index < p.Role.Replicas {
			existing++
			p.GangSize += int64(len(in.pods) + len(p.creatable(in)))
		}
		p.Status.Instances = append(p.Status.Instances, in.Instance)
		if len(in.pods)+len(in.superseded) > 0 {
			p.Status.Replicas++
		}
		if in.whollyAt(p.Role.Newest.Hash) {
			p.Status.UpdatedReplicas++
		}
		if !p.ready(in) {
			if p.Hindrance == "" {
				p.Hindrance = cmp.Or(in.blocker(), p.awaitedComponent(in))
			}
			continue
		}
		if p.Status.ReadyReplicas++; in.Index < p.Role.Replicas {
			serving++
		}
	}
	p.Serving = serving == p.Role.Replicas
	p.BatchReady = p.Serving || serving > 0 && serving == existing
	p.Ready = p.Serving && p.Status.Replicas == serving
	if extra := p.Status.Replicas - serving; p.Serving && extra > 0 && p.Hindrance == "" {
		p.Hindrance = fmt.Sprintf("%d more than wanted", extra)
	}
}

// elapsed reports whether a duration has passed since a stored time, and if not, asks for a pass when it has.
func (p *planner) elapsed(since time.Time, duration time.Duration) bool {
	// Stored times have lost their fraction of a second.
	due := since.Add(duration + time.Second)
	if duration == 0 || !p.Now.Before(due) {
		return true
	}
	if p.Again.IsZero() || due.Before(p.Again) {
		p.Again = due
	}
	return false
}

// difference compares two revisions by their hashes.
func (p *planner) difference(from, to string) desired.Difference {
	if from == to {
		return desired.Same
	}
	found, known := p.differences[[2]string{from, to}]
	if !known {
		found = desired.Compare(p.revision(from), p.revision(to))
		p.differences[[2]string{from, to}] = found
	}
	return found
}

// revision returns nil for one that has been lost.
func (p *planner) revision(hash string) *desired.Revision {
	if hash == p.Role.Newest.Hash {
		return p.Role.Newest
	}
	return p.Revisions[hash]
}
