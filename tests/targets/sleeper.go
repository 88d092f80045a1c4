// Waits for its standard input, under known values.
package main

import "syscall"

//go:noinline
func listen(count int, word string, sizes []int) {
	var buffer [1]byte
	syscall.Read(0, buffer[:])
	println(count, word, sizes)
}

func main() {
	listen(42, "hello", []int{1, 2, 3})
}
