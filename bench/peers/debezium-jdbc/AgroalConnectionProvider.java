package org.hibernate.agroal.internal;

import org.hibernate.c3p0.internal.C3P0ConnectionProvider;

/** The sink loads this class by name. It gets c3p0, the pool of its earlier releases: see pom.xml. */
public final class AgroalConnectionProvider extends C3P0ConnectionProvider {
    private static final long serialVersionUID = 1;
}
