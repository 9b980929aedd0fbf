package modules

// The two states of the hidden Markov model.
const (
	inOrder = iota
	outOfOrder
)

// stepCosts says how unlikely each step is in each state. Link order seldom goes back, except where a section starts.
// It often skips ahead, because a small section such as .sched.text has functions from only a few files.
var stepCosts = [...][2]int{
	stepSameFile: {inOrder: 0, outOfOrder: 1},
	stepNear:     {inOrder: 0, outOfOrder: 3},
	stepAhead:    {inOrder: 0, outOfOrder: 8},
	stepFarAhead: {inOrder: 20, outOfOrder: 0},
	stepBack:     {inOrder: 50, outOfOrder: 0},
	stepFarBack:  {inOrder: 100, outOfOrder: 0},
}

// costChangeState is paid on entering and on leaving a region that is out of order. It is high enough that the
// ten or so small sections at the end of the text do not look like one.
const costChangeState = 750

// findUnordered marks the functions that are out of link order, such as the hot ones that AutoFDO and Propeller gather.
// It is a Viterbi search for the cheapest sequence of states, given the step that leads to each function.
// The functions between an anchor in order and one out of order are marked too, since they may belong to either side.
func findUnordered(steps []step) []bool {
	// Bit s of changed[i] says that the cheapest path to state s at function i came from the other state.
	changed := make([]uint8, len(steps))
	costs := [2]int{outOfOrder: costChangeState}
	for i, s := range steps {
		if s == stepNone {
			continue
		}
		before := costs
		for state := range costs {
			if other := before[1-state] + costChangeState; other < before[state] {
				costs[state] = other
				changed[i] |= 1 << state
			}
			costs[state] += stepCosts[s][state]
		}
	}
	state := inOrder
	if costs[outOfOrder]+costChangeState < costs[inOrder] {
		state = outOfOrder
	}
	// Going backwards, a step's state holds from its anchor until the anchor before.
	unordered := make([]bool, len(steps))
	earlier := state
	for i := len(steps) - 1; i >= 0; i-- {
		if steps[i] != stepNone {
			state = earlier
			earlier = state ^ int(changed[i]>>state&1)
		}
		unordered[i] = state == outOfOrder
	}
	return unordered
}
