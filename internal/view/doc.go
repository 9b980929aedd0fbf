// Package view is the stage that shows profiles to people. It has no code of its own.
//
// Package stacks adds profiles up into the model that every view reads, and package wording puts that model's
// amounts into words. The views are report (tables), flame (graphs), top (the live screen), summary (the lines after
// a recording) and sym (kernel symbols). Package output sends a recording to the files that the user chose.
package view
