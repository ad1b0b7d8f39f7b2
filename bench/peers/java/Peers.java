import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** The Java peers, speaking the protocol that driver/workers.py describes. */
final class Peers {
    private final ByteArrayOutputStream out = new ByteArrayOutputStream();
    private final List<byte[]> messages = new ArrayList<>();
    private final List<Object> values = new ArrayList<>();
    private final String direction;
    private final Codec codec;
    /** Keeps the compiler from dropping a decoded value. */
    Object last;

    public static void main(String[] arguments) throws Exception {
        var requests = new BufferedReader(new InputStreamReader(System.in));
        Peers task = null;
        for (String line; (line = requests.readLine()) != null; ) {
            String[] request = line.split("\t");
            try {
                double reply = 0;
                switch (request[0]) {
                    case "open" -> task = new Peers(arguments[0], request[1], request[2], Path.of(request[3]));
                    case "dump" -> task.dump(Path.of(request[1]));
                    case "time" -> reply = task.time(Long.parseLong(request[1]) * 1_000_000);
                    default -> throw new IllegalArgumentException(line);
                }
                System.out.println("ok " + reply);
            } catch (Exception error) {
                System.out.println("error " + error.toString().replace('\n', ' '));
            }
        }
    }

    private Peers(String library, String direction, String stem, Path input) throws Exception {
        this.direction = direction;
        codec = library.equals("avro") ? new Avro(stem, out) : new Protobuf(stem, out);
        for (var bytes = ByteBuffer.wrap(Files.readAllBytes(input)); bytes.hasRemaining(); ) {
            byte[] message = new byte[bytes.getInt()];
            bytes.get(message);
            messages.add(message);
            if (direction.equals("from-value")) {
                values.add(codec.toValue(message));
            }
        }
    }

    private void convert(int index) throws Exception {
        out.reset();
        switch (direction) {
            case "to-json" -> codec.toJson(messages.get(index));
            case "from-json" -> codec.fromJson(messages.get(index));
            case "to-value" -> last = codec.toValue(messages.get(index));
            default -> codec.fromValue(values.get(index));
        }
    }

    private void dump(Path file) throws Exception {
        var all = new ByteArrayOutputStream();
        for (int index = 0; index < messages.size(); index++) {
            convert(index);
            if (direction.equals("to-value")) {
                codec.fromValue(last);
            }
            new DataOutputStream(all).writeInt(out.size());
            out.writeTo(all);
        }
        Files.write(file, all.toByteArray());
    }

    /** Nanoseconds a message, over whole passes. */
    private double time(long atLeast) throws Exception {
        long start = System.nanoTime();
        long done = 0;
        for (; done == 0 || System.nanoTime() - start < atLeast; done += messages.size()) {
            for (int index = 0; index < messages.size(); index++) {
                convert(index);
            }
        }
        return (double) (System.nanoTime() - start) / done;
    }
}
