<%@ page contentType="text/plain" trimDirectiveWhitespaces="true" import="java.util.concurrent.atomic.AtomicInteger" %>
<%!
    // With one counter for both meetings, the faster thread's second arrival would order it before the slower.
    final AtomicInteger before = new AtomicInteger(), after = new AtomicInteger();
    int guardedVisits;
    int unguardedVisits;

    static void meet(AtomicInteger arrivals) throws InterruptedException {
        arrivals.incrementAndGet();
        while (arrivals.get() < 2) Thread.sleep(1);
    }
%>
<%
    // Two requests with this parameter hold each other here, so nothing that Tomcat does can order their accesses.
    if (request.getParameter("race") != null) {
        meet(before);
        unguardedVisits++;
        meet(after);
    }
    int visit;
    synchronized (this) {
        visit = ++guardedVisits;
    }
    out.print("visit " + visit);
%>
