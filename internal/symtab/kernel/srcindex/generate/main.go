// Generate makes the index of kernel source that kprof embeds. scripts/build-index runs it.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/symtab/kernel/srcindex"
)

func main() {
	log.SetFlags(0)
	output := flag.String("o", "index.bin", "the `FILE` to write")
	leaveOut := flag.String("leave-out", "", "also write, into `DIR`, an index without each release in turn")
	flag.Parse()
	if err := run(*output, *leaveOut, flag.Args()); err != nil {
		log.Fatal("generate: ", err)
	}
}

func run(output, leaveOut string, trees []string) error {
	if len(trees) == 0 {
		return errors.New("name the source trees as VERSION=DIR, oldest first")
	}
	var releases []srcindex.Release
	for _, tree := range trees {
		version, dir, ok := strings.Cut(tree, "=")
		if !ok {
			return fmt.Errorf("%s: want VERSION=DIR", tree)
		}
		release, err := readRelease(os.DirFS(dir), version)
		if err != nil {
			return fmt.Errorf("%s: %w", dir, err)
		}
		log.Printf("%s: %d files, %d modules", version, len(release.Files), len(release.Modules))
		releases = append(releases, release)
	}
	for i := 0; leaveOut != "" && i < len(releases); i++ {
		name := filepath.Join(leaveOut, "without-"+releases[i].Version+".bin")
		if err := write(name, slices.Delete(slices.Clone(releases), i, i+1)); err != nil {
			return err
		}
	}
	return write(output, releases)
}

func write(name string, releases []srcindex.Release) error {
	data, err := srcindex.Encode(releases)
	if err != nil {
		return err
	}
	return os.WriteFile(name, []byte(data), 0o644)
}
