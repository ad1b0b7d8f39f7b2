import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.databind.util.RawValue;
import io.apicurio.registry.utils.converter.avro.AvroData;
import io.debezium.embedded.Connect;
import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.Writer;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.Future;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.storage.SimpleHeaderConverter;

/**
 * Runs Debezium's embedded engine once for each properties file, and does with its events what Kafka Connect would.
 *
 * <p>Besides Debezium's settings, a file has {@code peer.converter} ({@code avro}, {@code json} or {@code bare-json}),
 * {@code peer.registry} for Avro, and either {@code peer.kafka} or {@code peer.file}, which gets envelopes.
 */
public class Peer {
  private static final ObjectMapper JSON = new ObjectMapper();

  interface Converter {
    byte[] convert(String subject, Schema schema, Object value) throws Exception;
  }

  interface Output {
    /** Returns once the messages are stored. */
    void write(List<ProducerRecord<byte[], byte[]>> messages) throws Exception;
  }

  public static void main(String[] files) throws IOException {
    for (String file : files) {
      var settings = new Properties();
      try (var reader = Files.newBufferedReader(Path.of(file))) {
        settings.load(reader);
      }
      new Thread(engine(settings)).start();
    }
  }

  private static DebeziumEngine<?> engine(Properties settings) throws IOException {
    String name = settings.getProperty("peer.converter");
    boolean isAvro = name.equals("avro");
    Converter converter = isAvro ? avro(settings.getProperty("peer.registry")) : json(name.equals("json"));
    Output output =
        settings.containsKey("peer.kafka")
            ? kafka(settings.getProperty("peer.kafka"))
            : file(Files.newBufferedWriter(Path.of(settings.getProperty("peer.file"))), isAvro);
    DebeziumEngine.ChangeConsumer<ChangeEvent<SourceRecord, SourceRecord>> consumer =
        (events, committer) -> {
          try {
            var messages = new ArrayList<ProducerRecord<byte[], byte[]>>();
            for (var event : events) {
              messages.add(message(event.value(), converter));
            }
            output.write(messages);
          } catch (Exception error) {
            exit(error);
          }
          for (var event : events) {
            committer.markProcessed(event);
          }
          committer.markBatchFinished();
        };
    return DebeziumEngine.create(Connect.class)
        .using(settings)
        .using((DebeziumEngine.CompletionCallback) (success, why, error) -> exit(new Exception(why, error)))
        .notifying(consumer)
        .build();
  }

  private static void exit(Exception error) {
    error.printStackTrace();
    Runtime.getRuntime().halt(1);
  }

  private static ProducerRecord<byte[], byte[]> message(SourceRecord record, Converter converter) throws Exception {
    String topic = record.topic();
    byte[] key = record.key() == null ? null : converter.convert(topic + "-key", record.keySchema(), record.key());
    byte[] value =
        record.value() == null ? null : converter.convert(topic + "-value", record.valueSchema(), record.value());
    var message = new ProducerRecord<>(topic, null, System.currentTimeMillis(), key, value);
    for (var header : record.headers()) {
      byte[] text = new SimpleHeaderConverter().fromConnectHeader(topic, header.key(), header.schema(), header.value());
      message.headers().add(header.key(), text);
    }
    return message;
  }

  private static Converter json(boolean hasSchemas) {
    var converter = new JsonConverter();
    converter.configure(Map.of("schemas.enable", hasSchemas, "replace.null.with.default", false), false);
    return converter::fromConnectData;
  }

  /** Apicurio's converter makes the Avro, which gets Confluent's frame. */
  private static Converter avro(String registry) {
    var data = new AvroData(1000);
    var ids = new HashMap<List<Object>, Integer>();
    return (subject, schema, value) -> {
      org.apache.avro.Schema avro = data.fromConnectSchema(schema);
      List<Object> name = List.of(subject, schema);
      if (!ids.containsKey(name)) {
        ids.put(name, register(registry, subject, avro));
      }
      var frame = new ByteArrayOutputStream();
      frame.write(0);
      new DataOutputStream(frame).writeInt(ids.get(name));
      var encoder = EncoderFactory.get().directBinaryEncoder(frame, null);
      new GenericDatumWriter<>(avro).write(data.fromConnectData(schema, value), encoder);
      return frame.toByteArray();
    };
  }

  private static int register(String registry, String subject, org.apache.avro.Schema schema) throws Exception {
    var request =
        HttpRequest.newBuilder(URI.create(registry + "/subjects/" + subject + "/versions"))
            .version(HttpClient.Version.HTTP_1_1)
            .header("Content-Type", "application/json")
            .POST(HttpRequest.BodyPublishers.ofString(JSON.writeValueAsString(Map.of("schema", schema.toString()))));
    var reply = HttpClient.newHttpClient().send(request.build(), HttpResponse.BodyHandlers.ofString());
    if (reply.statusCode() != 200) {
      throw new IOException(subject + ": " + reply.body());
    }
    return JSON.readTree(reply.body()).get("id").asInt();
  }

  private static Output kafka(String servers) {
    Map<String, Object> settings = Map.of("bootstrap.servers", servers, "batch.size", 1 << 18);
    var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
    return messages -> {
      List<? extends Future<?>> sent = messages.stream().map(producer::send).toList();
      producer.flush();
      for (Future<?> each : sent) {
        each.get();
      }
    };
  }

  private static Output file(Writer writer, boolean isBinary) {
    var counts = new HashMap<String, Integer>();
    return messages -> {
      for (var message : messages) {
        ObjectNode envelope = JSON.createObjectNode().put("topic", message.topic()).put("partition", 0);
        envelope.put("offset", counts.merge(message.topic(), 1, Integer::sum) - 1).put("timestamp", message.timestamp());
        for (var header : message.headers()) {
          envelope.withArray("headers").addObject().put("key", header.key()).put("value", text(header.value()));
        }
        put(envelope, "key", message.key(), isBinary);
        put(envelope, "value", message.value(), isBinary);
        writer.write(JSON.writeValueAsString(envelope) + "\n");
      }
      writer.flush();
    };
  }

  private static void put(ObjectNode envelope, String name, byte[] data, boolean isBinary) {
    if (data == null) {
      envelope.putNull(name);
    } else if (isBinary) {
      envelope.put(name + "Base64", data);
    } else {
      envelope.putRawValue(name, new RawValue(text(data)));
    }
  }

  private static String text(byte[] bytes) {
    return bytes == null ? null : new String(bytes, StandardCharsets.UTF_8);
  }
}
