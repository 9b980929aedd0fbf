package shop;

/** Calls a, b, c, d, e and f, each from the one before. They do so little that most samples fall between two frames. */
public class Chain {
    interface Step {
        void c(int n);
    }

    static class One implements Step {
        public void c(int n) { d(n, n, n, n, n, n, n, n); }
    }

    static class Two implements Step {
        public void c(int n) { d(n, 1, n, n, n, n, n, n); }
    }

    static class Three implements Step {
        public void c(int n) { d(n, 2, n, n, n, n, n, n); }
    }

    static final Step[] STEPS = {new One(), new Two(), new Three()};
    static final RuntimeException THROWN = new RuntimeException();
    static final Object[] FROM = new Step[9], TO = new Step[9];

    static void a(int n) {
        try {
            b(n);
        } catch (RuntimeException e) {
            TO[1] = null;
        }
    }

    static void b(int n) { STEPS[n % 3].c(n); }

    static void d(int n, int p, int q, int r, int s, int t, int u, int v) { e(n); }

    static synchronized void e(int n) { f(n); }

    static void f(int n) {
        FROM[n & 7] = STEPS[n % 3];
        System.arraycopy(FROM, 0, TO, 0, n & 7);
        if (n % 512 == 0) {
            throw THROWN;
        }
    }

    public static void main(String[] args) {
        System.out.println("ready");
        for (int n = 0; ; n = (n + 1) & 0xffffff) {
            a(n);
        }
    }
}
