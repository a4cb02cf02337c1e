import java.nio.ByteBuffer;
import java.util.TreeMap;
import java.util.stream.IntStream;

/** Threads, a child, hot code, garbage, and the faults that a JVM handles with signals. */
public class Workers {
	static int descend(int depth) {
		return descend(depth + 1) + 1;
	}

	public static void main(String[] arguments) throws Exception {
		var kept = new TreeMap<String, int[]>();
		for (int i = 0; i < 300000; i++)
			kept.put("key" + i % 5000, new int[50]);
		System.gc();
		System.out.println(kept.size() + " " + IntStream.range(0, 1000000).parallel().asLongStream().sum());
		try {
			descend(0);
		} catch (StackOverflowError error) {
			System.out.println("overflow");
		}
		try {
			System.out.println(kept.get("none").length);
		} catch (NullPointerException error) {
			System.out.println("null");
		}
		System.out.println(ByteBuffer.allocateDirect(32 << 20).capacity());
		System.exit(new ProcessBuilder("sh", "-c", "exit 4").start().waitFor());
	}
}
