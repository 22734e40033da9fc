// A baseline: client-go informers of Nodes and Leases that only count.
// Usage: informer KUBECONFIG CONTENT_TYPE
package main

import (
	"fmt"
	"log"
	"os"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	core "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
)

var updates atomic.Int64

func inform(client cache.Getter, resource string, kind runtime.Object) {
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(client, resource, "", fields.Everything()),
		ObjectType:    kind,
		Handler:       cache.ResourceEventHandlerFuncs{UpdateFunc: func(_, _ any) { updates.Add(1) }},
	})
	go informer.Run(nil)
	cache.WaitForCacheSync(nil, informer.HasSynced)
}

func main() {
	config, err := clientcmd.BuildConfigFromFlags("", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	config.ContentType, config.AcceptContentTypes = os.Args[2], os.Args[2]
	inform(core.NewForConfigOrDie(config).RESTClient(), "nodes", &corev1.Node{})
	inform(coordination.NewForConfigOrDie(config).RESTClient(), "leases", &coordinationv1.Lease{})
	for range time.Tick(time.Second) {
		fmt.Println("counted", updates.Load())
	}
}
