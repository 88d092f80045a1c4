// Java in many states. Each word of the command line starts one of the methods that have no parameters.
package shop;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;
import java.util.zip.Deflater;

public class Shop {
    interface Job {
        void run() throws Exception;
    }

    static final Random random = new Random(1);
    static final List<String> tallyNames = new ArrayList<>();
    static ByteBuffer tallies;
    static volatile long sink;

    static synchronized void tally(String name, long amount) {
        if (!tallyNames.contains(name)) {
            tallies.put(64 * tallyNames.size(), name.getBytes());
            tallyNames.add(name);
        }
        int at = 64 * tallyNames.indexOf(name) + 56;
        tallies.putLong(at, tallies.getLong(at) + amount);
    }

    static Thread start(String name, Job job) {
        var thread = new Thread(() -> {
            try {
                job.run();
            } catch (Exception error) {
                error.printStackTrace();
            }
        }, name);
        thread.start();
        return thread;
    }

    static int about(int mean) {
        return mean / 2 + random.nextInt(mean);
    }

    static void price(int count) {
        for (int item = 0; item < count; item++) sink += Long.toString(item * 7919L).hashCode();
    }

    static void index(int count) {
        var tree = new TreeMap<Integer, Integer>();
        for (int item = 0; item < count; item++) tree.put(random.nextInt(), item);
        sink += tree.size();
    }

    static void squeeze(byte[] text) {
        var deflater = new Deflater(9);
        deflater.setInput(text);
        deflater.finish();
        sink += deflater.deflate(new byte[2 * text.length]);
        deflater.end();
    }

    static void spend(String name, Job job) throws Exception {
        long began = System.nanoTime();
        job.run();
        tally(name, System.nanoTime() - began);
    }

    static void work() throws Exception {
        var text = new byte[20000];
        for (int at = 0; at < text.length; at++) text[at] = (byte) random.nextInt(16);
        for (;; tally("rounds", 1)) {
            spend("price", () -> price(about(40000))); // mark: price
            spend("index", () -> index(about(4000))); // mark: index
            spend("squeeze", () -> squeeze(text)); // mark: squeeze
            spend("nap", () -> Thread.sleep(1)); // mark: nap
        }
    }

    static void busy() {
        for (;; tally("turns", 1)) {
            price(4000);
            index(400);
        }
    }

    // Each of these has one caller, so that any other stack is impossible.
    static long first(long n) {
        return (n & 1) == 0 ? second(n + 1) + second(n + 2) : left(n, n, n, n, n, n, n, n);
    }

    static long second(long n) {
        return (n & 2) == 0 ? third(n) : n;
    }

    static long third(long n) {
        return new long[(int) n & 15].clone().length;
    }

    static long left(long a, long b, long c, long d, long e, long f, long g, long h) {
        long sum = a + b + c + d, rest = e + f + g + h;
        return right(sum) + rest;
    }

    static synchronized long right(long n) {
        return n * 31;
    }

    static void rally() {
        for (long n = 0; ; n++) sink = first(n);
    }

    static final Object orders = new Object(), stock = new Object();
    static final ReentrantLock ledger = new ReentrantLock(), journal = new ReentrantLock(true);

    static void crossMonitors(Object first, Object second, Phaser both) {
        synchronized (first) {
            both.arriveAndAwaitAdvance();
            synchronized (second) { sink++; } // mark: monitors
        }
    }

    static void crossLocks(Lock first, Lock second, Phaser both) {
        first.lock();
        both.arriveAndAwaitAdvance();
        second.lock(); // mark: locks
    }

    static void deadlocks() {
        Phaser monitors = new Phaser(2), locks = new Phaser(2);
        start("billing", () -> crossMonitors(orders, stock, monitors));
        start("shipping", () -> crossMonitors(stock, orders, monitors));
        start("auditing", () -> crossLocks(ledger, journal, locks));
        start("booking", () -> crossLocks(journal, ledger, locks));
    }

    static class Till {
        synchronized void open() {
            sink++;
        }

        static synchronized void count() {
            sink++;
        }
    }

    static void waits() throws Exception {
        var till = new Till();
        var shelves = new ReentrantReadWriteLock();
        var holder = Thread.currentThread();
        Executors.newFixedThreadPool(1, job -> new Thread(job, "pool")).submit(() -> {});
        shelves.writeLock().lock();
        synchronized (till) {
            synchronized (Till.class) {
                start("instance", () -> till.open());
                start("class", () -> Till.count());
                start("reader", () -> shelves.readLock().lock());
                start("semaphore", () -> new Semaphore(0).acquire());
                start("join", () -> holder.join());
                start("latch", () -> new CountDownLatch(1).await());
                start("a name that is longer than fifteen bytes: \u00e9\u6f22\ud83d\ude00", () -> Thread.sleep(1 << 30));
                Thread.sleep(1 << 30);
            }
        }
    }

    static void contend() {
        for (int i = 0; i < 3; i++) {
            start("clerk", () -> {
                for (;; Thread.sleep(1)) {
                    synchronized (orders) { // mark: queued
                        Thread.sleep(about(10)); // mark: held
                    }
                }
            });
        }
    }

    // Each holder gets the stack of the one before. Its record lies elsewhere, since another thread starts it.
    static void shifts() throws Exception {
        var starters = List.of(Executors.newSingleThreadExecutor(), Executors.newSingleThreadExecutor());
        for (int turn = 0; ; turn++, Thread.sleep(5)) {
            var begun = new CountDownLatch(1);
            var lock = new Object();
            var holder = starters.get(turn % 2).submit(() -> start("holder", () -> {
                synchronized (lock) {
                    begun.countDown();
                    Thread.sleep(100); // mark: shift
                }
            })).get();
            begun.await();
            synchronized (lock) { sink++; }
            holder.join();
        }
    }

    static void garbage() {
        var kept = new Object[2_000_000];
        start("bystander", () -> {
            for (;;) price(1000);
        });
        for (int at = 0; ; at = (at + 1) % kept.length) kept[at] = new long[2]; // mark: garbage
    }

    static class Step {
        void take(boolean isLast) throws Exception {
            if (isLast) Class.forName("shop.Shop$Stumble").getDeclaredConstructor().newInstance();
            if (isLast) tally("stumbled", 1);
            if (isLast) Thread.sleep(1 << 30);
        }
    }

    static class Stumble extends Step {
        void take(boolean isLast) {}
    }

    static void walk(Step step, boolean isLast) throws Exception {
        step.take(isLast); // mark: walk
    }

    // The last step loads a class that makes the compiled walk() invalid while it is on the stack.
    static void stumble() throws Exception {
        var step = new Step();
        for (int count = 0; count < 20000; count++) walk(step, false);
        walk(step, true);
    }

    // Two classes take turns in the same memory.
    public static class North {
        public static void run() {
            for (long end = System.nanoTime() + 4_000_000; System.nanoTime() < end; ) {}
        }
    }

    public static class South {
        public static void run() {
            for (long end = System.nanoTime() + 4_000_000; System.nanoTime() < end; ) {}
        }
    }

    static void visit(String name) throws Exception {
        var folder = new java.net.URL[] {Shop.class.getProtectionDomain().getCodeSource().getLocation()};
        new java.net.URLClassLoader(folder, null).loadClass(name).getMethod("run").invoke(null);
    }

    static void reload() throws Exception {
        for (;;) {
            visit("shop.Shop$North"); // mark: North
            System.gc();
            visit("shop.Shop$South"); // mark: South
            System.gc();
        }
    }

    static void dive(int depth) throws Exception {
        if (depth > 0) dive(depth - 1);
        while (depth == 0) {
            Thread.sleep(1);
            price(200000); // mark: virtual
        }
    }

    static void virtual() throws Exception {
        Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, new FutureTask<Void>(() -> {
            dive(50);
            return null;
        }));
        Thread.sleep(1 << 30);
    }

    public static void main(String[] words) throws Exception {
        tallies = FileChannel.open(Path.of(System.getenv("TARGET_TALLIES")), StandardOpenOption.READ, StandardOpenOption.WRITE)
                .map(FileChannel.MapMode.READ_WRITE, 0, 64 * 64).order(ByteOrder.nativeOrder());
        for (String word : words) start(word, () -> Shop.class.getDeclaredMethod(word).invoke(null));
        tally("ready", 1);
    }
}
