import java.io.ByteArrayInputStream;
import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.BinaryEncoder;
import org.apache.avro.io.DatumReader;
import org.apache.avro.io.DatumWriter;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;
import org.apache.avro.io.JsonDecoder;
import org.apache.avro.io.JsonEncoder;

/** Apache Avro with its fast reader. On the JSON paths one record is filled again and again. */
final class Avro implements Codec {
    private final DatumReader<Object> reader;
    private final DatumWriter<Object> writer;
    private final BinaryDecoder decoder = DecoderFactory.get().binaryDecoder(new byte[0], null);
    private final BinaryEncoder encoder;
    private final JsonDecoder jsonDecoder;
    private final JsonEncoder jsonEncoder;
    private Object record;

    // GenericData's factories return raw types.
    @SuppressWarnings("unchecked")
    Avro(String stem, OutputStream out) throws IOException {
        Schema schema = new Schema.Parser().parse(new File(stem + ".avsc"));
        GenericData data = new GenericData().setFastReaderEnabled(true);
        reader = data.createDatumReader(schema);
        writer = data.createDatumWriter(schema);
        encoder = EncoderFactory.get().binaryEncoder(out, null);
        jsonDecoder = DecoderFactory.get().jsonDecoder(schema, "");
        jsonEncoder = EncoderFactory.get().jsonEncoder(schema, out);
    }

    @Override
    public void toJson(byte[] message) throws IOException {
        record = reader.read(record, DecoderFactory.get().binaryDecoder(message, decoder));
        writer.write(record, jsonEncoder);
        jsonEncoder.flush();
    }

    @Override
    public void fromJson(byte[] json) throws IOException {
        record = reader.read(record, jsonDecoder.configure(new ByteArrayInputStream(json)));
        fromValue(record);
    }

    @Override
    public Object toValue(byte[] message) throws IOException {
        return reader.read(null, DecoderFactory.get().binaryDecoder(message, decoder));
    }

    @Override
    public void fromValue(Object value) throws IOException {
        writer.write(value, encoder);
        encoder.flush();
    }
}
