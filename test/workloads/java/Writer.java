package shop;

import java.io.FileOutputStream;
import java.io.IOException;

/** Writes to the file that its argument names, for ever. The tests find lines by their comments. */
public class Writer {
    static final byte[] BLOCK = new byte[1024];

    static void append(FileOutputStream out) throws IOException {
        out.write(BLOCK); // append
    }

    static void save(String path) throws IOException {
        try (FileOutputStream out = new FileOutputStream(path)) {
            for (int i = 0; i < 2000; i++) {
                append(out); // save
            }
        }
    }

    public static void main(String[] args) throws IOException {
        for (int round = 1; ; round++) {
            save(args[0]); // main
            if (round == 10) {
                System.out.println("ready");
            }
        }
    }
}
