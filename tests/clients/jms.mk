# Qpid JMS, and the program that test_jms.py runs on it.
current: $(CURRENT)/jms-classes

# After the other runs of Maven, which fetch into the same folder.
$(CURRENT)/qpid-jms: java/qpid_jms.xml | $(CURRENT)/postgresql.jar $(CURRENT)/amqp/amqp_client.xml
	rm -rf $@
	$(MAVEN_DEPENDENCY):copy-dependencies --file=$< -DoutputDirectory=$@

$(CURRENT)/jms-classes: $(wildcard java/Jms*.java) $(CURRENT)/qpid-jms
	javac -J-XX:TieredStopAtLevel=1 -Xlint:all,-path,-classfile -Werror -cp '$(CURRENT)/qpid-jms/*' -d $@ $(filter %.java,$^)
	touch $@
