import io.apicurio.registry.utils.converter.avro.AvroData;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.storage.Converter;

/** Reads registry frames with Apicurio's AvroData. The schema with the ID N is the file N.avsc in the folder `schemas`. */
public final class AvroConverter implements Converter {
    private static final int HEADER_BYTES = 5;

    private final AvroData connect = new AvroData(100);
    private final GenericData model = new GenericData().setFastReaderEnabled(true);
    private final Map<Integer, GenericDatumReader<Object>> readers = new HashMap<>();
    private BinaryDecoder decoder;
    private String folder;

    @Override
    public void configure(Map<String, ?> settings, boolean isKey) {
        folder = (String) settings.get("schemas");
    }

    @Override
    public SchemaAndValue toConnectData(String topic, byte[] frame) {
        if (frame == null) {
            return SchemaAndValue.NULL;
        }
        var reader = readers.computeIfAbsent(ByteBuffer.wrap(frame).getInt(1), this::open);
        decoder = DecoderFactory.get().binaryDecoder(frame, HEADER_BYTES, frame.length - HEADER_BYTES, decoder);
        try {
            return connect.toConnectData(reader.getSchema(), reader.read(null, decoder));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    @Override
    public byte[] fromConnectData(String topic, Schema schema, Object value) {
        throw new UnsupportedOperationException("a sink only reads");
    }

    private GenericDatumReader<Object> open(int id) {
        try {
            var schema = new org.apache.avro.Schema.Parser().parse(new File(folder, id + ".avsc"));
            return new GenericDatumReader<>(schema, schema, model);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
