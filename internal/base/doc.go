// Package base is the lowest stage: small packages that any other may import, and that know nothing of profiles.
// They bound the wait for a system call (deadline), write output files safely (outfile), decode and display text (text),
// and give tests their tools (testenv). It has no code of its own.
package base
