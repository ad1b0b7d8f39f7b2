import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteBufferDeserializer;
import org.apache.parquet.avro.AvroParquetWriter;
import org.apache.parquet.conf.PlainParquetConfiguration;
import org.apache.parquet.hadoop.metadata.CompressionCodecName;
import org.apache.parquet.io.LocalOutputFile;

/** Writes the first COUNT Avro frames of a topic to a Parquet file: ADDRESS TOPIC COUNT SCHEMA OUTPUT. */
public final class ToParquet {
    private static final int PREFIX_BYTES = 5;

    private ToParquet() {}

    public static void main(String[] arguments) throws IOException {
        String topic = arguments[1];
        long left = Long.parseLong(arguments[2]);
        Schema schema = new Schema.Parser().parse(new File(arguments[3]));
        GenericData model = new GenericData().setFastReaderEnabled(true);
        var reader = new GenericDatumReader<GenericRecord>(schema, schema, model);
        Map<String, Object> settings = Map.of("bootstrap.servers", arguments[0], "max.poll.records", 10_000);
        var builder = AvroParquetWriter.<GenericRecord>builder(new LocalOutputFile(Path.of(arguments[4])))
                .withConf(new PlainParquetConfiguration())
                .withSchema(schema)
                .withDataModel(model)
                .withCompressionCodec(CompressionCodecName.SNAPPY);
        try (var consumer = new KafkaConsumer<>(settings, new ByteBufferDeserializer(), new ByteBufferDeserializer());
                var writer = builder.build()) {
            var partitions = consumer.partitionsFor(topic).stream()
                    .map(found -> new TopicPartition(topic, found.partition()))
                    .toList();
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            BinaryDecoder decoder = null;
            GenericRecord value = null;
            while (left > 0) {
                for (var record : consumer.poll(Duration.ofSeconds(1))) {
                    if (left-- <= 0) {
                        break;
                    }
                    ByteBuffer frame = record.value();
                    int start = frame.arrayOffset() + frame.position() + PREFIX_BYTES;
                    int length = frame.remaining() - PREFIX_BYTES;
                    decoder = DecoderFactory.get().binaryDecoder(frame.array(), start, length, decoder);
                    value = reader.read(value, decoder);
                    writer.write(value);
                }
            }
        }
    }
}
