module demo { requires java.logging; }
