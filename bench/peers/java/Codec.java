import java.io.IOException;

/** One library with one compiled schema. It writes to the stream that it was made with. */
interface Codec {
    void toJson(byte[] message) throws IOException;

    void fromJson(byte[] json) throws IOException;

    Object toValue(byte[] message) throws IOException;

    void fromValue(Object value) throws IOException;
}
