package shop;

import java.util.List;
import java.util.concurrent.locks.LockSupport;

/** Leaves threads waiting in different ways, beneath compiled, inlined and interpreted methods. */
public class Parked {
    static final Object HELD = new Object();
    static long sum;

    static void inner(Runnable task) {
        task.run();
        sum++;
    }

    static void outer(int depth, Runnable task) {
        if (depth > 0) {
            outer(depth - 1, task);
        } else {
            inner(task);
        }
    }

    public static void sleep() {
        try {
            Thread.sleep(1_000_000);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static void reflect() {
        try {
            Parked.class.getMethod("sleep").invoke(null);
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    static void block() {
        synchronized (HELD) {
            sum++;
        }
    }

    /** The JVM calls a class's initializer from native code. */
    static class Late {
        static int value;

        static {
            sleep();
        }
    }

    static void park() {
        while (true) {
            LockSupport.park();
        }
    }

    public static void main(String[] args) throws InterruptedException {
        List<Runnable> brief = List.of(() -> sum++, () -> sum--, () -> sum += 2);
        for (int i = 0; i < 30_000; i++) {
            outer(i % 4, brief.get(i % 3));
        }
        synchronized (HELD) {
            for (Runnable task : List.<Runnable>of(Parked::sleep, Parked::reflect, Parked::block, Parked::park, () -> Late.value++)) {
                Thread thread = new Thread(() -> outer(5, task));
                thread.setName("parked-" + thread.getId());
                thread.start();
                while (thread.getState() == Thread.State.RUNNABLE) {
                    Thread.sleep(1);
                }
            }
            System.out.println("ready");
            sleep();
        }
    }
}
