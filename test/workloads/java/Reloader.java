package shop;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * Loads, runs and unloads classes that differ only in their names, so that each takes the addresses of the last.
 * The thread is named after the class that it runs.
 */
public class Reloader extends ClassLoader {
    public static class Turn000 implements Runnable {
        static long sum;

        static void spin() {
            for (int i = 0; i < 1000; i++) {
                sum = (sum + i) % 1000003;
            }
        }

        public void run() {
            for (long end = System.nanoTime() + 250_000_000; System.nanoTime() < end; ) {
                spin();
            }
        }
    }

    static void run(String code, String name) throws ReflectiveOperationException {
        byte[] renamed = code.replace("Turn000", name).getBytes(StandardCharsets.ISO_8859_1);
        ((Runnable) new Reloader().defineClass(null, renamed, 0, renamed.length).getConstructor().newInstance()).run();
    }

    public static void main(String[] args) throws IOException, ReflectiveOperationException {
        String code;
        try (InputStream in = Reloader.class.getResourceAsStream("Reloader$Turn000.class")) {
            code = new String(in.readAllBytes(), StandardCharsets.ISO_8859_1);
        }
        System.out.println("ready");
        for (int turn = 100; turn < 1000; turn++) {
            Files.writeString(Path.of("/proc/thread-self/comm"), "Turn" + turn);
            run(code, "Turn" + turn);
            System.gc();
        }
    }
}
