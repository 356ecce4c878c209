# Qpid JMS, and the program that test_jms.py runs on it.
current: $(CURRENT)/jms-classes

# After the JDBC driver, since two runs of Maven must not write to its folder at once.
$(CURRENT)/qpid-jms: java/qpid_jms.xml | $(CURRENT)/postgresql.jar
	rm -rf $@
	mvn --quiet --batch-mode --file=$< -Dmaven.repo.local=$(ROOT)/build/maven \
	    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies -DoutputDirectory=$@

$(CURRENT)/jms-classes: $(wildcard java/Jms*.java) $(CURRENT)/qpid-jms
	javac -Xlint:all,-path,-classfile -Werror -cp '$(CURRENT)/qpid-jms/*' -d $@ $(filter %.java,$^)
	touch $@
