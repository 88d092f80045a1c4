// Goroutines whose waits and times are known. The first argument names what they do.
package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime/pprof"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// As in target.h.
type tally struct {
	name  [56]byte
	value int64
}

var (
	tallies *[64]tally
	used    int32
	ledger  sync.Mutex
	index   sync.RWMutex
	helpers sync.WaitGroup
	sink    int
)

func newTally(name string) *int64 {
	entry := &tallies[atomic.AddInt32(&used, 1)-1]
	copy(entry.name[:], name)
	return &entry.value
}

func spend(total *int64, since time.Time) time.Time {
	now := time.Now()
	atomic.AddInt64(total, int64(now.Sub(since)))
	return now
}

func mix(value int) int {
	return value*value%1009 + value%31 // mark: mix
}

//go:noinline
func grind(rounds int) (value int) {
	for i := 0; i < rounds; i++ {
		value = mix(value + i) // mark: grind
	}
	return value
}

func book(queued, held *int64) {
	for at := time.Now(); ; {
		ledger.Lock() // mark: queued
		at = spend(queued, at)
		time.Sleep(3 * time.Millisecond) // mark: held
		at = spend(held, at)
		ledger.Unlock()
	}
}

func queue() {
	queued, held := newTally("queued"), newTally("held")
	for i := 0; i < 8; i++ {
		go book(queued, held) // mark: book
	}
}

// Each job is a goroutine of its own, which works for a moment and then sleeps.
func jobs() {
	worked, slept := newTally("worked"), newTally("slept")
	for {
		done := make(chan bool)
		go func() {
			at := time.Now()
			sink = grind(100000) // mark: worked
			at = spend(worked, at)
			time.Sleep(2 * time.Millisecond) // mark: slept
			spend(slept, at)
			close(done)
		}()
		<-done
	}
}

func rally() {
	there, back := make(chan int), make(chan int)
	go func() {
		for {
			ball := <-there // mark: catch
			back <- ball
		}
	}()
	for {
		there <- 1
		<-back // mark: await
	}
}

func descend(depth int, gate chan int) int {
	if depth == 0 {
		return <-gate // mark: bottom
	}
	return descend(depth-1, gate) + 1
}

func waits() {
	var pipe [2]int
	syscall.Pipe(pipe[:])
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	shared, _ := net.Listen("tcp", "127.0.0.1:0")
	client, _ := net.Dial("tcp", listener.Addr().String())
	served, _ := listener.Accept()
	empty, full, local := make(chan int), make(chan int), new(sync.Mutex)
	turn := sync.NewCond(new(sync.Mutex))
	ledger.Lock()
	local.Lock()
	index.Lock()
	helpers.Add(1)
	turn.L.Lock()
	for i := 0; i < 3; i++ {
		go func() { ledger.Lock() }()   // mark: mutex
		go func() { full <- 1 }()       // mark: send
		go func() { shared.Accept() }() // mark: acceptors
	}
	go func() { local.Lock() }()                           // mark: local
	go func() { index.RLock() }()                          // mark: reader
	go func() { index.Lock() }()                           // mark: writer
	go func() { helpers.Wait() }()                         // mark: group
	go func() { turn.Wait() }()                            // mark: condition
	go func() { <-empty }()                                // mark: receive
	go func() { time.Sleep(time.Hour) }()                  // mark: sleep
	go func() { listener.Accept() }()                      // mark: accept
	go func() { client.Read(make([]byte, 1)) }()           // mark: reply
	go func() { served.Read(make([]byte, 1)) }()           // mark: request
	go func() { syscall.Read(pipe[0], make([]byte, 1)) }() // mark: pipe
	go descend(3000, make(chan int))
	go func() {
		select { // mark: select
		case <-make(chan int):
		case <-time.After(time.Hour):
		}
	}()
}

func crowd(count int) {
	var begun sync.WaitGroup
	begun.Add(count)
	for i := 0; i < count; i++ {
		go func(own chan int) {
			begun.Done()
			<-own // mark: crowd
		}(make(chan int))
	}
	begun.Wait()
}

func busy() {
	for turns := newTally("turns"); ; atomic.AddInt64(turns, 1) {
		sink = grind(300000) // mark: much
		sink = grind(100000) // mark: little
	}
}

// Answers each request after it has asked the URL, if there is one.
func serve(url string) {
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	*newTally("port") = int64(listener.Addr().(*net.TCPAddr).Port)
	go http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if reply, err := http.Get(url); err == nil { // mark: ask
			io.Copy(w, reply.Body)
			reply.Body.Close()
		}
	}))
}

func main() {
	file, _ := os.OpenFile(os.Getenv("TARGET_TALLIES"), os.O_RDWR, 0)
	mapped, _ := syscall.Mmap(int(file.Fd()), 0, 4096, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	tallies = (*[64]tally)(unsafe.Pointer(&mapped[0]))
	ready := newTally("ready")
	for _, word := range os.Args[1:] {
		var url string
		if count, err := strconv.Atoi(word); err == nil {
			crowd(count)
		} else if _, err := fmt.Sscanf(word, "serve=%s", &url); err == nil {
			serve(url)
		} else if word == "exec" {
			time.Sleep(200 * time.Millisecond)
			syscall.Exec("/bin/sh", []string{"sh", "-c", "while :; do :; done"}, nil)
		} else if word == "profile" {
			output, _ := os.Create("own.pprof")
			pprof.StartCPUProfile(output)
			time.AfterFunc(4*time.Second, func() { pprof.StopCPUProfile(); *newTally("profiled") = 1 })
		} else {
			go map[string]func(){"queue": queue, "jobs": jobs, "rally": rally, "waits": waits, "busy": busy}[word]()
		}
	}
	time.Sleep(100 * time.Millisecond)
	*ready = 1
	time.Sleep(time.Hour) // mark: main
}
