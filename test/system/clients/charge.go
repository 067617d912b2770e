// Reads the balance at a URL, posts a charge there, and prints both answers. Its Transport ignores the proxy variables.
package main

import (
	"io"
	"log"
	"net/http"
	"os"
	"strings"
)

func show(response *http.Response, err error) {
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	io.Copy(os.Stdout, response.Body)
}

func main() {
	client := &http.Client{Transport: &http.Transport{}}
	show(client.Get(os.Args[1] + "/balance"))
	show(client.Post(os.Args[1]+"/charges", "application/json", strings.NewReader(os.Args[2])))
}
