// Starts one write every $INTERVAL, each on a new connection and without a retry, and prints its outcome as
// "<number> <start ms> <end ms> ok|<error>". It stops by itself after half an hour.
package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"time"
)

func main() {
	log.SetOutput(io.Discard) // The HTTP client remarks on connections that a stopping server cuts.
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(os.Getenv("CA")))
	client := &http.Client{
		Timeout:   2 * time.Second,
		Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}},
	}
	interval, err := time.ParseDuration(os.Getenv("INTERVAL"))
	if err != nil {
		panic(err)
	}
	ticks := time.Tick(interval)
	for number := range int(30 * time.Minute / interval) {
		<-ticks
		go func() {
			start := time.Now()
			outcome := write(client, fmt.Sprint(os.Getenv("URL"), number))
			fmt.Println(number, start.UnixMilli(), time.Now().UnixMilli(), outcome)
		}()
	}
}

func write(client *http.Client, url string) string {
	request, err := http.NewRequest("PUT", url, strings.NewReader(`{"Items":{"written":"yes"}}`))
	if err != nil {
		return err.Error()
	}
	request.Header.Set(os.Getenv("TOKEN_HEADER"), os.Getenv("TOKEN"))
	response, err := client.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Sprintf("%d %q", response.StatusCode, body)
	}
	return "ok"
}
