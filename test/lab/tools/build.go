package tools

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// Build builds the tools of a module under hack/ into .cache/, and adds them to the end of PATH. So another build
// that is on PATH already takes their place.
func Build(ctx context.Context, module string) error {
	root, err := Root()
	if err != nil {
		return err
	}
	dir := filepath.Join(root, ".cache", module)
	if _, err := output(ctx, "go", "build", "-C", filepath.Join("hack", module), "-o", dir+"/", "tool"); err != nil {
		return fmt.Errorf("building hack/%s: %w", module, err)
	}
	return os.Setenv("PATH", os.Getenv("PATH")+":"+dir)
}
