// One goroutine sleeps in C, one waits in a call back from C, and a thread of C's own calls Go once
// and then spins.
package main

/*
#include <pthread.h>
#include <unistd.h>

void await(void);
void greet(void);

static void nap(void) { for (;;) pause(); }
static void relay(void) { await(); }
static void *spin(void *unused) { greet(); for (volatile int i = 0;; i = !i); return unused; }
static void begin(void) { pthread_t thread; pthread_create(&thread, 0, spin, 0); }
*/
import "C"

import "time"

//export await
func await() {
	<-make(chan int) // mark: await
}

//export greet
func greet() {}

func main() {
	go func() { C.nap() }()   // mark: nap
	go func() { C.relay() }() // mark: relay
	C.begin()
	time.Sleep(100 * time.Millisecond)
	println("ready")
	time.Sleep(time.Hour)
}
