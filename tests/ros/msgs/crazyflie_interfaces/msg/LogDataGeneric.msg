std_msgs/Header header
uint32 timestamp
float32[] values
