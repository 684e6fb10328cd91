// The real Pulumi Kubernetes provider, built from source so that the tests download no plugin.
package main

import "github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"

func main() {
	// The schema serves only code generation and `pulumi convert`.
	provider.Serve("kubernetes", "4.25.0", []byte("{}"), []byte("{}"))
}
