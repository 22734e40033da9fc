// A webhook receiver that checks signatures, with the standard library alone:
//
//	WEBHOOK_SECRET=whsec_… go run receiver.go 127.0.0.1:8000
package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
)

type event struct {
	Subject string
	Data    struct {
		Cluster, State string
		Sequence       int64
	}
}

func signed(key []byte, header http.Header, body []byte) bool {
	sent, err := strconv.ParseInt(header.Get("webhook-timestamp"), 10, 64)
	if err != nil || time.Since(time.Unix(sent, 0)).Abs() > 5*time.Minute {
		return false
	}
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%d.%s", header.Get("webhook-id"), sent, body)
	expected := "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
	// There are two signatures while a secret is rotated.
	for _, signature := range strings.Fields(header.Get("webhook-signature")) {
		if hmac.Equal([]byte(signature), []byte(expected)) {
			return true
		}
	}
	return false
}

func main() {
	secret := strings.TrimPrefix(os.Getenv("WEBHOOK_SECRET"), "whsec_")
	key, err := base64.StdEncoding.DecodeString(secret)
	if err != nil || len(key) == 0 || len(os.Args) != 2 {
		log.Fatal("usage: WEBHOOK_SECRET=whsec_… receiver HOST:PORT")
	}
	var lock sync.Mutex
	latest := map[string]int64{}
	receive := func(answer http.ResponseWriter, request *http.Request) {
		var got event
		body, err := io.ReadAll(http.MaxBytesReader(answer, request.Body, 1<<20))
		if err != nil || !signed(key, request.Header, body) {
			http.Error(answer, "wrong signature", http.StatusUnauthorized)
			return
		}
		if json.Unmarshal(body, &got) != nil {
			http.Error(answer, "not an event", http.StatusBadRequest)
			return
		}
		lock.Lock()
		defer lock.Unlock()
		// Delivery is at least once: a sequence that does not rise is repeated or stale.
		if name := got.Data.Cluster + "/" + got.Subject; got.Data.Sequence > latest[name] {
			latest[name] = got.Data.Sequence
			fmt.Println(name, got.Data.State)
		}
		answer.WriteHeader(http.StatusNoContent)
	}
	server := http.Server{Addr: os.Args[1], Handler: http.HandlerFunc(receive), ReadTimeout: time.Minute}
	log.Fatal(server.ListenAndServe())
}
