import java.util.*;
import jdk.jfr.*;

/** A library may declare, describe and commit Flight Recorder events while nothing is being recorded. */
public class lib_flight_events {
    @Name("shop.Order")
    @Label("Order")
    @Category({"Shop", "Orders"})
    static class Order extends Event {
        @Label("Total") @DataAmount long total;
        String customer;
    }

    static class Tick extends Event {}

    static void describe(EventType type) {
        List<String> fields = type.getFields().stream().map(field -> field.getTypeName() + " " + field.getName()).toList();
        System.out.println(type.getName() + ", " + type.getLabel() + ", " + type.getCategoryNames() + ", " + fields);
        System.out.println("enabled: " + type.isEnabled());
    }

    public static void main(String[] args) {
        Order order = new Order();
        order.begin();
        order.total = 3;
        order.end();
        order.commit();
        System.out.println("wanted: " + order.isEnabled() + " " + order.shouldCommit());

        FlightRecorder.register(Tick.class);
        describe(EventType.getEventType(Order.class));
        describe(EventType.getEventType(Tick.class));
        System.out.println(EventType.getEventType(Order.class).getField("total").getAnnotation(DataAmount.class).value());
        long id = EventType.getEventType(Order.class).getId();
        System.out.println("ids: " + (id == EventType.getEventType(Order.class).getId()) + " " + (id == EventType.getEventType(Tick.class).getId()));

        Runnable hook = () -> new Tick().commit();
        FlightRecorder.addPeriodicEvent(Tick.class, hook);
        FlightRecorder.removePeriodicEvent(hook);
        FlightRecorder.addListener(new FlightRecorderListener() {});
        FlightRecorder.unregister(Tick.class);

        EventFactory factory = EventFactory.create(List.of(new AnnotationElement(Name.class, "shop.Made")),
                List.of(new ValueDescriptor(int.class, "count", List.of(new AnnotationElement(Label.class, "Count")))));
        Event made = factory.newEvent();
        made.set(0, 7);
        made.commit();
        describe(factory.getEventType());
        factory.unregister();
        System.out.println("initialized: " + FlightRecorder.isInitialized());
    }
}
