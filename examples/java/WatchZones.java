// Prints each zone's changes. Needs kafka-clients and jackson-databind:
//   java -cp 'libs/*' WatchZones.java kafka:9092

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

public class WatchZones {
  public static void main(String[] args) {
    Map<String, Object> settings =
        Map.of(
            "bootstrap.servers", args[0],
            "group.id", "watch-zones",
            "auto.offset.reset", "earliest");
    var json = new ObjectMapper();
    var latest = new HashMap<String, Long>();
    var text = new StringDeserializer();
    try (var consumer = new KafkaConsumer<>(settings, text, text)) {
      consumer.subscribe(List.of("zonewatch.partition-events"));
      while (true) {
        for (var record : consumer.poll(Duration.ofSeconds(1))) {
          JsonNode data;
          try {
            data = json.readTree(String.valueOf(record.value())).path("data");
          } catch (JsonProcessingException error) {
            System.err.println("skipped offset " + record.offset() + ": not JSON");
            continue;
          }
          // Delivery is at least once: a sequence that does not rise is repeated or stale.
          long sequence = data.path("sequence").asLong();
          if (data.path("scope").asText().equals("zone")
              && sequence > latest.getOrDefault(record.key(), -1L)) {
            latest.put(record.key(), sequence);
            System.out.println(record.key() + " " + data.path("state").asText());
          }
        }
      }
    }
  }
}
