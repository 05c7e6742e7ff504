//! What OpenJDK's class library asks of Derny (internal).
